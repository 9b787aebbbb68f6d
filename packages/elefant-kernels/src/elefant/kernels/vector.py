"""Kernels that are a function, the profile, of a squared distance or of a dot product."""

import copy
from collections.abc import Collection
from typing import Any, ClassVar, NamedTuple

import numpy as np

from elefant.core import BoundKernel, Kernel, checks
from elefant.core.checks import Array
from elefant.core.data import Data, as_vectors
from elefant.core.kernel import PreparedKernel
from elefant.kernels.frame import Frame, suits_sparse, typical_row
from elefant.kernels.native import native
from elefant.kernels.points import Points
from elefant.kernels.spread import Spread, measure_spread
from elefant.kernels.vector_bound import BoundVectors

# Moving a sparse column is slow, and saves less than two digits unless it lies this many times
# its spread from 0.
REMOTENESS = 10.0


class Shape(NamedTuple):
    """One of the profiles in ``csrc/profile.c``."""

    name: str
    constant: float = 0.0
    degree: int = 0


class VectorKernel(PreparedKernel):
    """What ``RadialKernel`` and ``DotProductKernel`` share.

    Attributes
    ----------
    stretched_by
        A parameter and a power. Each feature is multiplied by that parameter to that power
        before the profile sees it, so the parameter may hold one value for each feature.
    feature_stretch
        The factors that a kernel without such a parameter gets from the data, if given by name.
    """

    takes = "vectors"
    takes_sparse = True
    base: ClassVar[str]
    is_distance: ClassVar[bool] = False
    stretched_by: ClassVar[tuple[str, float] | None] = None
    feature_stretch: Array | None = None

    def profile(self, b: Array) -> Array:
        """The kernel's value for each squared distance or dot product in ``b``."""
        return self._built_in_curve(b, slopes=False)[0]

    def derivative(self, b: Array) -> Array:
        """The derivative of ``profile``. Without an override, by finite differences."""
        if self._keeps_built_in_profile():
            return self._built_in_curve(b, slopes=True)[1]
        # A relative step never makes a distance negative.
        step = 1e-5 * np.where(b == 0, 0.0 if self.is_distance else 1.0, abs(b))
        rise = self.profile(b + step) - self.profile(b - step)
        return np.asarray(np.divide(rise, 2 * step, out=np.zeros_like(step), where=step > 0))

    def curve(self, b: Array) -> tuple[Array, Array]:
        """``profile`` and ``derivative`` together."""
        if not self._keeps_built_in_profile():
            return self.profile(b.copy()), self.derivative(b.copy())
        return self._built_in_curve(b, slopes=True)

    def native_shape(self) -> Shape | None:
        """The profile in C, unless there is none or a subclass has replaced it."""
        return self._shape() if self._keeps_built_in_profile() else None

    def c_profile(self, shape: Shape | None) -> Any:
        """The C structure for a shape on this kernel's base quantity; for None, the quantity."""
        shape = shape or Shape("IDENTITY")
        codes = [getattr(native.lib, name) for name in (f"BASE_{self.base}", f"SHAPE_{shape.name}")]
        return native.ffi.new("Profile *", (*codes, shape.constant, shape.degree))

    def check(self, X: object, name: str = "X") -> Data:
        return as_vectors(X, name, keep_float32=True)

    def prepare(self, data: Data) -> BoundKernel:
        features, sparse = data.shape[1], suits_sparse(data)
        frame = Frame(features, sparse, self._origin(data, sparse), self._stretch(features))
        return self._bound_type()(self, frame, Points(frame.apply(data)))

    def adapt(self, X: Data, weights: Array, fixed: Collection[str] = ()) -> Kernel:
        if self.stretched_by is not None and self.stretched_by[0] in fixed:
            return self
        adapted = copy.copy(self)
        adapted._take_spread(measure_spread(X, weights), fixed)
        return adapted

    def narrowed(self, factor: float) -> Kernel | None:
        if self.stretched_by is None and not self.is_distance:
            return None
        name, power = self.stretched_by or ("feature_stretch", 1.0)
        old = getattr(self, name)
        new = np.multiply(1.0 if old is None else old, factor ** (1 / power))
        narrowed = copy.copy(self)
        setattr(narrowed, name, new if new.ndim else float(new))
        return narrowed

    def _take_spread(self, spread: Spread, fixed: Collection[str]) -> None:
        if self.stretched_by is None:
            self.feature_stretch = spread.stretch
            return
        name, power = self.stretched_by
        with np.errstate(divide="ignore"):
            setattr(self, name, spread.stretch ** (1 / power))

    def _keeps_built_in_profile(self) -> bool:
        return type(self).profile is VectorKernel.profile

    def _shape(self) -> Shape | None:
        """Built-in kernels check their parameters here, and name their profile."""
        return None

    def _bound_type(self) -> type[BoundVectors]:
        return BoundVectors

    def _origin(self, data: Data, sparse: bool) -> Array | None:
        raise NotImplementedError

    def _stretch(self, features: int) -> Array:
        if self.stretched_by is None:
            given = 1.0 if self.feature_stretch is None else self.feature_stretch
            return per_feature("feature_stretch", given, features)
        name, power = self.stretched_by
        values = per_feature(name, getattr(self, name), features)
        # One feature may be switched off, by a scale of 0 or an infinite length.
        valid = (values > 0) & (values < np.inf)
        if values.ndim:
            valid |= values == (0 if power > 0 else np.inf)
        if not valid.all():
            raise ValueError(f"{name}={values[~valid].flat[0]} must be positive and finite")
        return np.asarray(values**power)

    def _built_in_curve(self, b: Array, *, slopes: bool) -> tuple[Array, Array]:
        shape = self._shape()
        if shape is None:
            raise TypeError(f"{type(self).__name__} must define profile(b)")
        bases = np.asarray(b, np.float64, order="C")
        values = np.empty_like(bases)
        second = np.empty_like(bases) if slopes else None
        native.call("apply_profile_f64", self.c_profile(shape), bases, bases.size, values, second)
        return values, values if second is None else second


class RadialKernel(VectorKernel):
    """A function of the squared Euclidean distance b. A subclass supplies ``profile(b)``."""

    base = "DISTANCE"
    is_distance = True

    def _origin(self, data: Data, sparse: bool) -> Array | None:
        return typical_row(data, sparse, REMOTENESS)


class DotProductKernel(VectorKernel):
    """A function of the dot product b. A subclass supplies ``profile(b)``.

    Attributes
    ----------
    centre
        A point that is subtracted from every row first.
    """

    base = "DOT"
    centre: Array | None = None

    def adapt(self, X: Data, weights: Array, fixed: Collection[str] = ()) -> Kernel:
        # Unlike a distance, a dot product changes its meaning with the units.
        return self if self.stretched_by is None else super().adapt(X, weights, fixed)

    def _origin(self, data: Data, sparse: bool) -> Array | None:
        return None if self.centre is None else checks.vector("centre", self.centre, data.shape[1])


def per_feature(name: str, value: object, features: int) -> Array:
    """A parameter that is one number, or one for each feature."""
    if value is None or isinstance(value, str):
        raise TypeError(f"{name}={value!r} must be a number, or one number for each feature")
    values = checks.floats(name, value)
    if values.shape not in {(), (features,)}:
        raise ValueError(f"{name} has shape {values.shape}, but the data have {features} features")
    return values
