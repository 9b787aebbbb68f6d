"""Classification that sees the unlabelled rows (Gärtner, Le, Burton, Smola and Vishwanathan)."""
