"""The mean loss of a linear function, as solvers see it.

A point x is the weights (features × columns), flattened, and then any intercepts. Each figure
here is a sum over rows, and passes through ``Rows.total``.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np

from elefant.bmrm.native import native
from elefant.bmrm.native_loss import NativeLoss, examples_struct, has_columns, runs_in_c
from elefant.bmrm.rows import Rows, weighted_mean
from elefant.core import Loss, checks
from elefant.core.checks import Array
from elefant.core.memory import allocate
from elefant.core.problems import RegularisedRisk


@dataclass(frozen=True)
class Smoothing:
    """Rounds off a loss's kinks, by charging strength/2·‖slopes - anchors‖² in its dual form."""

    strength: float = 0.0
    anchors: Array | None = None


SHARP = Smoothing()


@dataclass(frozen=True)
class Evaluation:
    """The risk at some predictions.

    Attributes
    ----------
    value, smoothed
        The risk itself, and with smoothing.
    slopes
        The smoothed loss's derivatives by the predictions.
    tangent
        The height, at these predictions, of the risk's tangent that has these slopes.
    """

    predictions: Array
    slopes: Array
    value: float
    smoothed: float
    tangent: float


class LinearRisk:
    """R(x) = Σᵢ sharesᵢ·loss(rowᵢ·weights + intercepts, yᵢ), where the shares sum to 1.

    Attributes
    ----------
    passes
        How often the data have been read. A prediction and a gradient together count once.
    """

    def __init__(
        self, rows: Rows, loss: Loss, y: Array, weights: Array, columns: int, intercept: bool
    ) -> None:
        self.rows, self.loss, self.columns, self.intercept = rows, loss, columns, intercept
        self.shape = (rows.count, columns) if has_columns(loss) else (rows.count,)
        self.size = (rows.width + intercept) * columns
        self.shares = weights / rows.total(weights.sum(keepdims=True))
        self.passes = 0.0
        self.form = self.native_loss.form(columns) if runs_in_c(loss) else None
        self.y = self.native_loss.targets(y, self.shape) if self.form else y

    @property
    def native_loss(self) -> NativeLoss:
        """The loss, for callers who know that it runs in C."""
        return cast(NativeLoss, self.loss)

    @property
    def has_kinks(self) -> bool:
        """Whether the loss, which must run in C, is not differentiable."""
        return self.native_loss.first_smoothing(1e-100) > 0

    def require_native(self, solver: str) -> None:
        """Raise unless the loss runs in C."""
        if self.form is None:
            raise ValueError(
                f"solver={solver!r} takes only the built-in losses; use 'bmrm' for {self.loss!r}"
            )

    def __call__(self, x: Array) -> tuple[float, Array]:
        evaluation, gradient = self.sweep(x)
        return evaluation.value, gradient

    def take(self, index: Array) -> "LinearRisk":
        """The risk over some of the rows."""
        rows, y, shares = self.rows.take(index), self.y[index], self.shares[index]
        return LinearRisk(rows, self.loss, y, shares, self.columns, self.intercept)

    def take_features(self, index: Array) -> "LinearRisk":
        """The risk with only some of the features."""
        rows = self.rows.take_columns(index)
        return LinearRisk(rows, self.loss, self.y, self.shares, self.columns, self.intercept)

    def split(self, x: Array) -> tuple[Array, Array]:
        """A point's weights and intercepts."""
        table = x.reshape(-1, self.columns)
        return table[: self.rows.width], table[-1] if self.intercept else np.zeros(self.columns)

    def mean(self, values: Array) -> float:
        """The weighted mean of one value for each row, or of each row's sum."""
        return float(self.rows.total((self.shares @ values).sum()))

    def constant(self) -> Array:
        """Good intercepts for weights of zero."""
        if not (self.intercept and self.form and self.loss.task in {"regression", "multivariate"}):
            return np.zeros(self.columns)
        return self.native_loss.constant(weighted_mean(self.y, self.shares, self.rows.total))

    def predict(self, x: Array) -> Array:
        """The predictions at a point."""
        self.passes += 0.5
        return self.rows.predict(*self.split(x)).reshape(self.shape)

    def value(self, x: Array) -> float:
        """The risk at a point. Weights of zero need no reading of the data."""
        weights, intercepts = self.split(x)
        if weights.any():
            return self.evaluate(self.predict(x)).value
        predictions = self._allocate()
        predictions[...] = intercepts
        return self.evaluate(predictions).value

    def evaluate(self, predictions: Array, smoothing: Smoothing = SHARP) -> Evaluation:
        """The risk at given predictions, without reading the data."""
        if self.form is None:
            return self._evaluate_in_python(predictions)
        slopes, sums = self._allocate(), np.zeros(3)
        examples = self.examples(slopes, predictions, smoothing)
        native.call("evaluate_loss", self.form.struct, examples, 0, self.rows.count, sums)
        return Evaluation(predictions, slopes, *self.rows.total(sums).tolist())

    def gradient(self, slopes: Array) -> Array:
        """The risk's derivative by x, from its derivatives by the predictions."""
        self.passes += 0.5
        return self.rows.accumulate(self.columns, self.examples(slopes))[0].ravel()[: self.size]

    def gradients(self, slopes: Sequence[Array]) -> Array:
        """A ``gradient`` in each row, from one reading. Several need a loss of one column."""
        if len(slopes) == 1:
            return self.gradient(slopes[0])[None]
        self.passes += 0.5
        table = np.column_stack(slopes)
        return self.rows.accumulate(len(slopes), self.examples(table))[0][: self.size].T

    def sweep(self, x: Array, smoothing: Smoothing = SHARP) -> tuple[Evaluation, Array]:
        """``predict``, ``evaluate`` and ``gradient``, in one reading if the loss runs in C."""
        if self.form is None:
            evaluation = self.evaluate(self.predict(x))
            return evaluation, self.gradient(evaluation.slopes)
        predictions, slopes = self._allocate(), self._allocate()
        examples = self.examples(slopes, predictions, smoothing)
        weights, intercepts = self.split(x)
        if not (predicts := weights.any()):
            predictions[...] = intercepts
        self.passes += 1 if predicts else 0.5
        gradient, sums = self.rows.accumulate(
            self.columns, examples, weights if predicts else None, intercepts, self.form.struct
        )
        return Evaluation(predictions, slopes, *sums.tolist()), gradient.ravel()[: self.size]

    def examples(
        self, slopes: Array, predictions: Array | None = None, smoothing: Smoothing = SHARP
    ) -> object:
        """The C struct ``Examples``. The caller keeps the arrays alive."""
        return examples_struct(
            smoothing.strength,
            targets=self.y if self.form else None,
            shares=self.shares,
            anchors=smoothing.anchors,
            predictions=predictions,
            slopes=slopes,
        )

    def _allocate(self) -> Array:
        return allocate(self.shape, np.float64, "a value for each row and class")

    def _evaluate_in_python(self, predictions: Array) -> Evaluation:
        name = type(self.loss).__name__
        # A rank without rows must still take part in the sum.
        given = np.zeros(0), predictions
        if len(predictions):
            given = self.loss.evaluate(_read_only(predictions), _read_only(self.y))
        values, slopes = (checks.floats(f"what {name} returns", part) for part in given)
        if values.shape != self.shape[:1] or slopes.shape != self.shape:
            raise ValueError(
                f"{name}.evaluate must return a loss for each row and slopes shaped like f, "
                f"{self.shape}, but their shapes are {values.shape} and {slopes.shape}"
            )
        value = self.mean(values)
        return Evaluation(predictions, np.array(slopes, order="C"), value, value, value)


@dataclass(frozen=True)
class LinearProblem(RegularisedRisk):
    """A regularised risk whose rows and loss a solver may look at.

    Attributes
    ----------
    slopes
        The dual variables of an earlier fit to the same targets, which ended at ``start``. A
        solver that has any returns them as its result's ``y``.
    """

    risk: LinearRisk
    slopes: Array | None = None


def _read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view
