"""This package's compiled library."""

from elefant.core.native import Native

native = Native("elefant.hsic")
