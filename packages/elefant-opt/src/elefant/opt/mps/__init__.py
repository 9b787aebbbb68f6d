"""MPS and QPS files: their words, their sections, and what those mean."""
