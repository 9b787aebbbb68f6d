"""elefant-beliefprop."""
