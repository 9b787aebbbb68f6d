"""What elefant-svm registers."""

from elefant.core import hookimpl


@hookimpl
def elefant_components() -> dict[str, dict[str, str]]:
    return {
        "model": {
            "laplacian-svr": "elefant.svm:LaplacianSVR",
            "nu-svc": "elefant.svm:NuSVC",
            "nu-svr": "elefant.svm:NuSVR",
            "one-class-svm": "elefant.svm:OneClassSVM",
            "quantile": "elefant.svm:QuantileRegressor",
            "svc": "elefant.svm:SVC",
            "svr": "elefant.svm:SVR",
        },
        "solver": {"interior-point": "elefant.svm:InteriorPoint", "smo": "elefant.svm:SMO"},
    }
