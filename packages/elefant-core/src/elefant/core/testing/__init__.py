"""Conformance checks. Each raises ``AssertionError``, or returns None if all is well."""

from elefant.core.testing.kernels import check_kernel
from elefant.core.testing.models import check_model

__all__ = ["check_kernel", "check_model"]
