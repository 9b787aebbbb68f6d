"""What elefant-covertree registers."""
