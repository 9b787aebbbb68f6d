"""Compiles the C of an Elefant plugin. Needed only at build time."""
