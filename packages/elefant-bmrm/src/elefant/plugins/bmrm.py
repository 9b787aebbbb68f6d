"""What elefant-bmrm registers."""
