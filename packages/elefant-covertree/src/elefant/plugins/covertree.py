"""What elefant-covertree registers."""

from elefant.core import hookimpl


@hookimpl
def elefant_components() -> dict[str, dict[str, str]]:
    return {
        "metric": {
            "angular": "elefant.covertree:AngularMetric",
            "chebyshev": "elefant.covertree:ChebyshevMetric",
            "euclidean": "elefant.covertree:EuclideanMetric",
            "hamming": "elefant.covertree:HammingMetric",
            "haversine": "elefant.covertree:HaversineMetric",
            "kernel": "elefant.covertree:KernelMetric",
            "levenshtein": "elefant.covertree:LevenshteinMetric",
            "manhattan": "elefant.covertree:ManhattanMetric",
        },
        "model": {
            "knn-classifier": "elefant.covertree:KNeighborsClassifier",
            "knn-regressor": "elefant.covertree:KNeighborsRegressor",
            "nearest-neighbors": "elefant.covertree:NearestNeighbors",
        },
        "tree": {"cover-tree": "elefant.covertree:CoverTree"},
    }
