"""Reads data files as people save them: to a ``Table`` of named columns, or a ``Matrix``."""
