"""elefant-bmrm."""
