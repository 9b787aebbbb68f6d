"""Minimisers for smooth functions."""
