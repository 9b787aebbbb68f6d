"""Regression whose noise depends on the input (Le, Smola and Canu, 2005)."""
