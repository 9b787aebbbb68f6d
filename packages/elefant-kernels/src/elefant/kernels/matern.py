"""The Matérn family and the rational quadratic, as in Rasmussen & Williams, chapter 4.

With r = d / lengthscale. A ``lengthscale`` may hold one value for each feature.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from elefant.core import checks
from elefant.core.checks import Array
from elefant.kernels.vector import RadialKernel, Shape

CLOSED_FORMS = {
    0.5: Shape("LAPLACE"),
    1.5: Shape("MATERN32"),
    2.5: Shape("MATERN52"),
    math.inf: Shape("GAUSS", 0.5),
}
# Beyond this the Bessel function overflows where the kernel is not yet 1.
SMOOTHEST = 30.0


class MaternKernel(RadialKernel):
    """2^(1-nu) / Γ(nu) · z^nu · K_nu(z), with z = √(2·nu)·r.

    ``nu`` of 0.5, 1.5, 2.5 and infinity run in C; any other, up to 30, through SciPy.
    """

    stretched_by = ("lengthscale", -1.0)
    tunable = ("lengthscale",)

    def __init__(self, lengthscale: ArrayLike = 1.0, nu: float = 2.5) -> None:
        self.lengthscale = lengthscale
        self.nu = nu

    def _shape(self) -> Shape | None:
        if self.nu != math.inf:
            checks.number("nu", self.nu, above=0, at_most=SMOOTHEST)
        return CLOSED_FORMS.get(self.nu)

    def _built_in_curve(self, b: Array, *, slopes: bool) -> tuple[Array, Array]:
        if self._shape() is not None:
            return super()._built_in_curve(b, slopes=slopes)
        from scipy.special import gamma, kv

        nu = self.nu
        z = np.sqrt(2 * nu * np.asarray(b, np.float64))

        def bessel(order: float, at_zero: float) -> Array:
            with np.errstate(all="ignore"):
                values = 2 ** (1 - nu) / gamma(nu) * z**order * kv(order, z)
            return np.where(np.isfinite(values), values, np.where(z < 1, at_zero, 0.0))

        values = bessel(nu, 1.0)
        return values, -nu * bessel(nu - 1, 0.5 / (nu - 1) if nu > 1 else 0) if slopes else values


class _FixedMatern(MaternKernel):
    def __init__(self, lengthscale: ArrayLike = 1.0) -> None:
        self.lengthscale = lengthscale


class Matern12Kernel(_FixedMatern):
    """exp(-r)."""

    nu = 0.5


class Matern32Kernel(_FixedMatern):
    """(1 + √3·r)·exp(-√3·r)."""

    nu = 1.5


class Matern52Kernel(_FixedMatern):
    """(1 + √5·r + 5r²/3)·exp(-√5·r)."""

    nu = 2.5


class RationalQuadraticKernel(RadialKernel):
    """(1 + r² / (2·alpha))^-alpha."""

    stretched_by = ("lengthscale", -1.0)
    tunable = ("lengthscale", "alpha")

    def __init__(self, lengthscale: ArrayLike = 1.0, alpha: float = 1.0) -> None:
        self.lengthscale = lengthscale
        self.alpha = alpha

    def _shape(self) -> Shape:
        return Shape("RATIONAL_QUADRATIC", checks.number("alpha", self.alpha, above=0))
