"""The prior covariance of the latent values at the training rows, by its structure."""
