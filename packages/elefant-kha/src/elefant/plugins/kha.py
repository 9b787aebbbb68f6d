"""What elefant-kha registers."""
