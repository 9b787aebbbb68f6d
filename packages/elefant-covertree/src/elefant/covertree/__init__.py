"""elefant-covertree."""
