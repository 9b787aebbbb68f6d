"""The ``elefant`` program. It reaches every model and kernel through the registry."""
