"""Support vector machines for Elefant."""

from elefant.svm.classification import SVC, NuSVC
from elefant.svm.interior_point import InteriorPoint
from elefant.svm.novelty import OneClassSVM
from elefant.svm.regression import SVR, LaplacianSVR, NuSVR, QuantileRegressor
from elefant.svm.smo import SMO

__all__ = [
    "SMO",
    "SVC",
    "SVR",
    "InteriorPoint",
    "LaplacianSVR",
    "NuSVC",
    "NuSVR",
    "OneClassSVM",
    "QuantileRegressor",
]
