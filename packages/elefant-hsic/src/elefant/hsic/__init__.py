"""elefant-hsic."""
