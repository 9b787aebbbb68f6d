"""Support vector machines for Elefant."""

from elefant.svm.classification import SVC
from elefant.svm.smo import SMO

__all__ = ["SMO", "SVC"]
