"""Support-vector classifiers."""

from typing import Any

import numpy as np

from elefant.core import BoundKernel, checks
from elefant.core.checks import Array
from elefant.core.estimator import class_weights
from elefant.core.problems import KernelQP
from elefant.svm.one_against_one import PairwiseClassifier


class SVC(PairwiseClassifier):
    """Minimises ½‖f‖² + C·Σᵢ wᵢ·max(0, 1 - yᵢf(xᵢ)) for each pair of classes.

    Parameters
    ----------
    kernel
        A name, whose widths then come from the data, or a ``Kernel``, which is used as it is.
    tol
        The largest violation of the optimality conditions that may remain.
    class_weight
        None, ``"balanced"``, or a factor on C for each label in a dict.
    max_iter
        The most iterations for each pair. None leaves a finite limit to the solver.
    cache_size
        Megabytes for keeping kernel values, over all threads.
    decision_function_shape
        ``"ovr"`` gives each class its votes, with ties broken by the margins; ``"ovo"`` gives
        the decision of each pair.
    """

    def __init__(
        self,
        kernel: Any = "gauss",
        C: float = 1.0,
        *,
        tol: float = 1e-3,
        class_weight: Any = None,
        solver: Any = "smo",
        max_iter: int | None = None,
        cache_size: float = 512,
        decision_function_shape: str = "ovr",
        verbose: bool = False,
    ) -> None:
        self.kernel = kernel
        self.C = C
        self.tol = tol
        self.class_weight = class_weight
        self.solver = solver
        self.max_iter = max_iter
        self.cache_size = cache_size
        self.decision_function_shape = decision_function_shape
        self.verbose = verbose

    def _class_factors(self, classes: Array, totals: Array) -> Array:
        return class_weights(self.class_weight, classes, totals)

    def _dual(self, kernel: BoundKernel, signs: Array, weights: Array) -> KernelQP:
        limits = checks.number("C", self.C, above=0) * weights * signs
        lower, upper = np.minimum(limits, 0), np.maximum(limits, 0)
        return KernelQP(kernel, -signs, lower, upper, np.zeros(len(signs)))
