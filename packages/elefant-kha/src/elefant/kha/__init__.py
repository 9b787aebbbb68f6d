"""elefant-kha."""
