"""The problems that models state and solvers take."""

from elefant.core.problems.eigenproblem import Eigenproblem
from elefant.core.problems.kernel_qp import KernelQP
from elefant.core.problems.regularised_risk import RegularisedRisk
from elefant.core.problems.smooth_function import SmoothFunction

__all__ = ["Eigenproblem", "KernelQP", "RegularisedRisk", "SmoothFunction"]
