"""Exact nearest neighbours in any metric."""

from elefant.covertree.metrics import (
    AngularMetric,
    ChebyshevMetric,
    EuclideanMetric,
    HammingMetric,
    HaversineMetric,
    KernelMetric,
    LevenshteinMetric,
    ManhattanMetric,
    Metric,
)
from elefant.covertree.models import KNeighborsClassifier, KNeighborsRegressor, NearestNeighbors
from elefant.covertree.speedup import Speedup, measure_speedup
from elefant.covertree.tree import CoverTree

__all__ = [
    "AngularMetric",
    "ChebyshevMetric",
    "CoverTree",
    "EuclideanMetric",
    "HammingMetric",
    "HaversineMetric",
    "KNeighborsClassifier",
    "KNeighborsRegressor",
    "KernelMetric",
    "LevenshteinMetric",
    "ManhattanMetric",
    "Metric",
    "NearestNeighbors",
    "Speedup",
    "measure_speedup",
]
