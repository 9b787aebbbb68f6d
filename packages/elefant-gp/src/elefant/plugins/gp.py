"""What elefant-gp registers."""
