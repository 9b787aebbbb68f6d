"""What elefant-beliefprop registers."""
