"""Ways to approximate the posterior: the registry kind ``inference``."""
