"""Conformance checks. Each raises ``AssertionError``, or returns None if all is well."""

from elefant.core.testing.kernels import check_kernel
from elefant.core.testing.losses import check_loss
from elefant.core.testing.models import check_model
from elefant.core.testing.semirings import check_semiring
from elefant.core.testing.solvers import check_solver

__all__ = ["check_kernel", "check_loss", "check_model", "check_semiring", "check_solver"]
