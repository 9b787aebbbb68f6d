"""Model selection: hyperparameters by the gradient of the marginal likelihood."""
