"""What elefant-opt registers."""
