"""What elefant-bmrm registers."""

from elefant.core import hookimpl


@hookimpl
def elefant_components() -> dict[str, dict[str, str]]:
    return {
        "loss": {
            "hinge": "elefant.bmrm:HingeLoss",
            "squared-hinge": "elefant.bmrm:SquaredHingeLoss",
            "exponential": "elefant.bmrm:ExponentialLoss",
            "logistic": "elefant.bmrm:LogisticLoss",
            "novelty": "elefant.bmrm:NoveltyLoss",
            "squared": "elefant.bmrm:SquaredLoss",
            "absolute": "elefant.bmrm:AbsoluteLoss",
            "quantile": "elefant.bmrm:QuantileLoss",
            "epsilon-insensitive": "elefant.bmrm:EpsilonInsensitiveLoss",
            "huber": "elefant.bmrm:HuberLoss",
            "poisson": "elefant.bmrm:PoissonLoss",
            "winner-takes-all": "elefant.bmrm:WinnerTakesAllLoss",
            "scaled-soft-margin": "elefant.bmrm:ScaledSoftMarginLoss",
            "softmax": "elefant.bmrm:SoftmaxLoss",
            "multivariate-squared": "elefant.bmrm:MultivariateSquaredLoss",
        },
        "model": {
            "linear-classifier": "elefant.bmrm:LinearClassifier",
            "linear-regressor": "elefant.bmrm:LinearRegressor",
            "linear-novelty": "elefant.bmrm:LinearNoveltyDetector",
            "structured-predictor": "elefant.bmrm:StructuredPredictor",
        },
        "solver": {
            "bmrm": "elefant.bmrm:BMRM",
            "dual-cd": "elefant.bmrm:DualCoordinateDescent",
            "quasi-newton": "elefant.bmrm:QuasiNewton",
        },
    }
