"""What elefant-hsic registers."""
