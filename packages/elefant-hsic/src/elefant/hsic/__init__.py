"""Dependence measures, tests and feature selection for Elefant."""

from elefant.hsic.criterion import (
    best_scale,
    hsic,
    hsic_from_matrices,
    hsic_gradient,
    label_weights,
)
from elefant.hsic.independence import IndependenceTest, hsic_test
from elefant.hsic.selection import BAHSIC, FOHSIC

__all__ = [
    "BAHSIC",
    "FOHSIC",
    "IndependenceTest",
    "best_scale",
    "hsic",
    "hsic_from_matrices",
    "hsic_gradient",
    "hsic_test",
    "label_weights",
]
