"""How an observation depends on the latent value: the registry kind ``likelihood``."""
