"""elefant-opt."""
