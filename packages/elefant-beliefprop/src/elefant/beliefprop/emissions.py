"""What the states of an HMM emit. Each kind reads and writes the attributes of the model."""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from elefant.beliefprop.chain import log, padded
from elefant.beliefprop.native import native
from elefant.beliefprop.observations import is_missing
from elefant.core import checks
from elefant.core.checks import Array
from elefant.core.component import once
from elefant.core.memory import allocate

# Whole numbers below this are their own symbol numbers.
NUMBERED_SYMBOLS = 1 << 16
# No state's variance falls below this share of the data's, so none collapses onto a point.
VARIANCE_FLOOR = 1e-8


def distributions(name: str, values: Any, shape: tuple[int, ...]) -> Array:
    """``values``, if it has this shape and probabilities that sum to 1 along its last axis."""
    array = np.ascontiguousarray(checks.floats(name, values))
    if array.shape != shape:
        raise ValueError(f"{name} has shape {array.shape}, but needs {shape}")
    if not native.call("are_distributions", math.prod(shape[:-1]), shape[-1], array):
        checks.finite(name, array)
        raise ValueError(f"{name} must hold probabilities that sum to 1 in each row")
    return array


def proportions(counts: Array, old: Array) -> Array:
    """Rows of counts as probabilities. A state that was never visited keeps its old row."""
    rows = np.array(old, float, order="C")
    native.call("renew_rows", rows.size, rows.shape[-1], counts.reshape(rows.shape).ravel(), rows)
    return rows


class Emission(ABC):
    """Observations are ``encode``d once, into an array with a row for each step."""

    attributes: tuple[str, ...]

    def __init__(self, model: Any) -> None:
        self.model = model

    @abstractmethod
    def is_one_sequence(self, given: Array) -> bool:
        """Whether an array is one sequence, rather than one in each row."""

    @abstractmethod
    def join(self, sequences: list[Array]) -> Array:
        """The steps of all the sequences."""

    @abstractmethod
    def initialise(self, steps: Array, k: int, rng: "np.random.Generator") -> None: ...

    @abstractmethod
    def encode(self, steps: Array) -> Array: ...

    @abstractmethod
    def log_table(self, data: Array) -> tuple[Array, Array]:
        """Padded log probabilities, and the row of each step."""

    @abstractmethod
    def table(self, data: Array) -> tuple[Array, Array, Array]:
        """Padded probabilities, the row of each step, and the logarithm taken out of each row."""

    @abstractmethod
    def statistics(self, data: Array, occupancy: Array) -> Array:
        """What ``update`` needs, in a form that adds up over sequences."""

    @abstractmethod
    def update(self, statistics: Array) -> None: ...

    @abstractmethod
    def draw(self, states: Array, rng: "np.random.Generator") -> Array: ...


class Categorical(Emission):
    """Symbols of any hashable kind. The table's last row stands for a missing one."""

    attributes = ("emission_", "symbols_")

    def is_one_sequence(self, given: Array) -> bool:
        return given.ndim == 1 or given.shape[1:] == (1,)

    def join(self, sequences: list[Array]) -> Array:
        for sequence in sequences:
            if not self.is_one_sequence(sequence):
                raise ValueError(
                    f"a sequence of symbols must be 1-d, not of shape {sequence.shape}"
                )
        mixed = len({sequence.dtype.kind in "biuf" for sequence in sequences}) > 1
        return np.concatenate(sequences, axis=None, dtype=object if mixed else None)

    def initialise(self, steps: Array, k: int, rng: "np.random.Generator") -> None:
        values = self._distinct(steps)[0]
        symbols = [value for value in values if not self._missing(value)]
        if not symbols:
            raise ValueError("every observation is missing")
        numbers = all(isinstance(value, int | float) for value in symbols)
        if numbers and not all(float(value).is_integer() for value in symbols):
            raise ValueError(
                'symbols cannot be fractions; for measurements use emission="gaussian"'
            )
        if numbers and min(symbols) >= 0 and max(symbols) < NUMBERED_SYMBOLS:
            self.model.symbols_ = np.arange(int(max(symbols)) + 1)
        elif numbers or all(isinstance(value, str) for value in symbols):
            self.model.symbols_ = np.array(sorted(symbols))
        else:
            self.model.symbols_ = np.fromiter(symbols, object)
        counts = np.bincount(self.encode(steps), minlength=len(self.model.symbols_) + 1)[:-1]
        weights = counts * rng.gamma(2.0, size=(k, len(counts)))
        self.model.emission_ = weights / weights.sum(1, keepdims=True)

    def encode(self, steps: Array) -> Array:
        symbols = np.asarray(self._symbols()).tolist()
        numbered = steps.dtype.kind in "iu" and symbols == list(range(len(symbols)))
        if (
            numbered
            and self.model.missing is None
            and 0 <= steps.min() <= steps.max() < len(symbols)
        ):
            return steps.astype(np.int64, copy=False)
        numbers = {symbol: number for number, symbol in enumerate(symbols)}
        values, inverse = self._distinct(steps)
        codes = np.zeros(len(values), np.int64)
        for at, value in enumerate(values):
            if self._missing(value):
                codes[at] = len(symbols)
            elif value in numbers:
                codes[at] = numbers[value]
            else:
                raise ValueError(f"the symbol {value!r} is not among the model's symbols_")
        return np.asarray(codes[inverse])

    def log_table(self, data: Array) -> tuple[Array, Array]:
        return log(self.table(data)[0]), data

    def table(self, data: Array) -> tuple[Array, Array, Array]:
        shape = len(self.model.start_), len(self._symbols())
        probabilities = distributions("emission_", self.model.emission_, shape)
        return padded(probabilities.T, np.ones((1, shape[0]))), data, np.zeros(1)

    def statistics(self, data: Array, occupancy: Array) -> Array:
        return occupancy[:-1, : len(self.model.start_)].T

    def update(self, statistics: Array) -> None:
        self.model.emission_ = proportions(statistics, self.model.emission_)

    def draw(self, states: Array, rng: "np.random.Generator") -> Array:
        codes = np.empty(len(states), np.int64)
        for state, row in enumerate(np.asarray(self.model.emission_)):
            here = states == state
            codes[here] = rng.choice(len(row), here.sum(), p=row / row.sum())
        return np.asarray(np.asarray(self._symbols())[codes])

    def _symbols(self) -> Any:
        symbols = getattr(self.model, "symbols_", None)
        return np.arange(np.shape(self.model.emission_)[1]) if symbols is None else symbols

    def _missing(self, value: Any) -> bool:
        return is_missing(value) or value == self.model.missing

    def _distinct(self, steps: Array) -> tuple[list[Any], Array]:
        if steps.dtype.kind in "iu" and steps.min() >= 0 and steps.max() < NUMBERED_SYMBOLS:
            present = np.bincount(steps.astype(np.int64, copy=False)) > 0
            return np.flatnonzero(present).tolist(), (present.cumsum() - 1)[steps]
        if steps.dtype != object:
            values, inverse = np.unique(steps, return_inverse=True)
            return values.tolist(), inverse
        seen: dict[Any, int] = {}
        inverse = np.array([seen.setdefault(value, len(seen)) for value in steps])
        return [v.item() if isinstance(v, np.generic) else v for v in seen], inverse


class Gaussian(Emission):
    """Independent normal features, any of which may be missing at a step."""

    attributes = ("means_", "variances_")
    _checked: tuple[Array, Array] | None = None

    def is_one_sequence(self, given: Array) -> bool:
        return given.ndim <= 2

    def join(self, sequences: list[Array]) -> Array:
        shapes = {sequence.shape[1:] or (1,) for sequence in sequences}
        if len(shapes) > 1 or len(min(shapes)) > 1:
            raise ValueError(f"every step must have the same features, but the shapes are {shapes}")
        columns = [checks.floats("sequences", s).reshape(len(s), -1) for s in sequences]
        steps = np.ascontiguousarray(np.concatenate(columns))
        if self.model.missing is not None:
            steps[steps == self.model.missing] = np.nan
        if np.isinf(steps).any():
            raise checks.not_finite("sequences", np.inf, tuple(np.argwhere(np.isinf(steps))[0]))
        return steps

    def initialise(self, steps: Array, k: int, rng: "np.random.Generator") -> None:
        if (empty := np.isnan(steps).all(0)).any():
            raise ValueError(f"feature {empty.argmax()} is missing at every step")
        centre, variance = np.nanmean(steps, 0), _spread(steps)
        some = steps[rng.permutation(len(steps))[:2000]]
        centres = _cluster(np.nan_to_num((some - centre) / np.sqrt(variance)), k, rng)
        self.model.means_ = centre + centres * np.sqrt(variance)
        self.model.variances_ = np.tile(variance / k, (k, 1))

    def encode(self, steps: Array) -> Array:
        features = self._parameters()[0].shape[1]
        if steps.shape[1] != features:
            raise ValueError(f"a step has {steps.shape[1]} features, but the model has {features}")
        self._steps = steps
        return steps

    def log_table(self, data: Array) -> tuple[Array, Array]:
        return self._densities(data, None), np.arange(len(data))

    def table(self, data: Array) -> tuple[Array, Array, Array]:
        shifts = np.empty(len(data))
        return self._densities(data, shifts), np.arange(len(data)), shifts

    def statistics(self, data: Array, occupancy: Array) -> Array:
        """Weights, and moments about each state's present mean, so that nothing cancels."""
        means = padded(self._parameters()[0].T)
        moments = np.zeros((3, *means.shape))
        native.call(
            "gaussian_moments", *data.shape, means.shape[1], data, occupancy, means, moments
        )
        return moments[..., : len(self.model.start_)].mT

    def update(self, statistics: Array) -> None:
        (means, variances), (weights, sums, squares) = self._parameters(), statistics
        seen = weights > 1e-100
        shift = np.divide(sums, weights, out=np.zeros(means.shape), where=seen)
        second = np.divide(squares, weights, out=variances.copy(), where=seen)
        floor = np.minimum(self._floor, variances)
        self._checked = means + shift, np.maximum(second - shift**2, floor)
        self.model.means_, self.model.variances_ = self._checked

    def draw(self, states: Array, rng: "np.random.Generator") -> Array:
        means, variances = self._parameters()
        return np.asarray(rng.normal(means[states], np.sqrt(variances[states])))

    @once
    def _floor(self) -> Array:
        return VARIANCE_FLOOR * _spread(self._steps)

    def _parameters(self) -> tuple[Array, Array]:
        """Checked once, as an ``Emission`` lasts for one call, in which only ``update`` writes."""
        if self._checked is None:
            self._checked = self._check_parameters()
        return self._checked

    def _check_parameters(self) -> tuple[Array, Array]:
        k = len(self.model.start_)
        means, variances = (
            checks.finite(name, checks.floats(name, getattr(self.model, name)))
            for name in self.attributes
        )
        if means.shape != variances.shape or means.shape[:1] != (k,) or variances.min() <= 0:
            raise ValueError(f"means_ and variances_ (above 0) must both have {k} equal rows")
        return means.reshape(k, -1), variances.reshape(k, -1)

    def _densities(self, data: Array, shifts: Array | None) -> Array:
        means, variances = (array.T for array in self._parameters())
        terms = padded(means, 0.5 / variances, -0.5 * np.log(2 * np.pi * variances))
        (features, k), width = means.shape, terms.shape[1]
        out = allocate((len(data), width), float, "the densities")
        sizes = len(data), features, k, width
        native.call("gaussian_densities", *sizes, data, *terms.reshape(3, -1), out, shifts)
        return out


def _spread(steps: Array) -> Array:
    """Each feature's variance, or 1 if it has none."""
    varies = np.fmax.reduce(steps) > np.fmin.reduce(steps)
    variances = np.ones(steps.shape[1])
    variances[varies] = (np.nanvar if np.isnan(steps).any() else np.var)(steps[:, varies], 0)
    return variances


def _cluster(points: Array, k: int, rng: "np.random.Generator") -> Array:
    """k-means, from the best of a few k-means++ candidates for each centre."""

    def distances(centres: Array) -> Array:
        squares = (points**2).sum(1)[:, None] - 2 * points @ centres.T + (centres**2).sum(1)
        return np.asarray(np.maximum(squares, 1e-12))

    centres = points[rng.integers(len(points), size=k)]
    nearest = distances(centres[:1])
    for number in range(1, k):
        candidates = points[rng.choice(len(points), 8, p=nearest[:, 0] / nearest.sum())]
        options = np.minimum(distances(candidates), nearest)
        best = options.sum(0).argmin()
        centres[number], nearest = candidates[best], options[:, [best]]
    for _ in range(8):
        members = distances(centres).argmin(1) == np.arange(k)[:, None]
        counts = members.sum(1, keepdims=True)
        centres = np.where(counts, members @ points / np.maximum(counts, 1), centres)
    return centres
