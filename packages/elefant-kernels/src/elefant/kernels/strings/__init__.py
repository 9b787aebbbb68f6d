"""String kernels."""

from elefant.kernels.strings.kernel import StringKernel

__all__ = ["StringKernel"]
