"""elefant-gp."""
