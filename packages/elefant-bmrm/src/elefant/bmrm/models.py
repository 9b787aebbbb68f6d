"""Linear classification, regression and novelty detection."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from scipy.special import log_softmax

from elefant.bmrm.linear_model import LinearModel, drop_weightless
from elefant.bmrm.native_loss import has_columns
from elefant.core import Loss
from elefant.core.checks import Array
from elefant.core.component import resolve
from elefant.core.estimator import ClassifierMixin, OutlierMixin, RegressorMixin, class_weights
from elefant.core.shards import shard_weights


@dataclass(eq=False, repr=False)
class LinearClassifier(ClassifierMixin, LinearModel):
    """Minimises alpha·penalty(w) + mean loss, for any labels.

    With more than two classes, a binary loss sets each against the rest, and J is the sum of
    those objectives. ``LinearModel`` describes the other parameters.

    Parameters
    ----------
    class_weight
        None, ``"balanced"``, or a factor on the sample weights for each label in a dict.
    """

    loss: Any = "hinge"
    alpha: float = 1e-4
    _: KW_ONLY
    fit_intercept: bool = True
    class_weight: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, comm: Any = None) -> Self:
        with self._together(comm) as ranks:
            data = self._begin(X, ranks)
            loss = self._resolve_loss(["binary", "multiclass"])
            classes, labels = self._shard_labels(y, data.shape[0], ranks)
            weights = shard_weights(sample_weight, len(labels), ranks)
            totals = ranks.total(np.bincount(labels, weights, len(classes)))
            factors = class_weights(self.class_weight, classes, totals)
            if self.class_weight is not None:
                weights = weights * factors[labels]
            weights, data, labels = drop_weightless(weights, data, labels)
            present = totals * factors > 0
            if not present.all():
                classes, labels = classes[present], (np.cumsum(present) - 1)[labels]
            if len(classes) < 2:
                raise ValueError(
                    f"y has {len(classes)} class with any weight, {classes.tolist()}; a classifier "
                    "needs more than one class"
                )
            if has_columns(loss):
                targets, columns = [labels], len(classes)
            else:
                positives = [1] if len(classes) == 2 else range(len(classes))
                targets, columns = [2.0 * (labels == label) - 1 for label in positives], 1
            self.coef_, self.intercept_ = self._minimise(
                data, loss, targets, weights, columns, ranks
            )
            self.classes_ = classes
        return self

    def decision_function(self, X: Any) -> Array:
        """A score for each class; with two, only the lead of the second over the first."""
        f = self._decide(X)
        if f.shape[1] > 2:
            return f
        return f[:, 0] if f.shape[1] == 1 else f[:, 1] - f[:, 0]

    def predict(self, X: Any) -> Array:
        """The class with the highest score."""
        f = self.decision_function(X)
        return np.asarray(self.classes_[f.argmax(axis=1) if f.ndim == 2 else (f > 0).astype(int)])

    @property
    def predict_proba(self) -> Any:
        """``predict_proba(X)`` is each class's probability, if the loss gives any."""
        logarithms = self.predict_log_proba
        return _named("predict_proba", lambda X: np.exp(logarithms(X)))

    @property
    def predict_log_proba(self) -> Any:
        """The logarithm of ``predict_proba``."""
        try:
            loss = getattr(self, "loss_", None) or resolve("loss", self.loss, Loss)
        except (LookupError, TypeError, ValueError):
            loss = None
        if not hasattr(loss, "log_probabilities"):
            raise AttributeError(
                f"loss={self.loss!r} gives no probabilities; 'logistic' and 'softmax' do"
            )
        return _named("predict_log_proba", lambda X: self._log_probabilities(X))

    def _log_probabilities(self, X: Any) -> Array:
        f = self._decide(X)
        logarithms = self.loss_.log_probabilities  # type: ignore[attr-defined]
        if has_columns(self.loss_):
            return np.asarray(logarithms(f))
        each = logarithms(f.ravel())
        return np.asarray(each if f.shape[1] == 1 else log_softmax(each[:, 1].reshape(f.shape), 1))


@dataclass(eq=False, repr=False)
class LinearRegressor(RegressorMixin, LinearModel):
    """Minimises alpha·penalty(w) + mean loss, for one target or several.

    A scalar loss fits each target alone, and J is the sum of those objectives. ``LinearModel``
    describes the parameters.
    """

    loss: Any = "squared"
    alpha: float = 1e-4
    _: KW_ONLY
    fit_intercept: bool = True

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, comm: Any = None) -> Self:
        with self._together(comm) as ranks:
            data = self._begin(X, ranks)
            loss = self._resolve_loss(["regression", "multivariate"])
            values = self._shard_targets(y, data.shape[0], ranks)
            if 0 in values.shape[1:]:
                raise ValueError(f"y has shape {values.shape}, but needs at least one target")
            weights = shard_weights(sample_weight, len(values), ranks)
            weights, data, table = drop_weightless(
                weights, data, values if values.ndim == 2 else values[:, None]
            )
            targets, columns = (
                ([table], table.shape[1]) if has_columns(loss) else (list(table.T), 1)
            )
            coefficients, intercepts = self._minimise(data, loss, targets, weights, columns, ranks)
            self.coef_ = coefficients if values.ndim == 2 else coefficients[0]
            self.intercept_ = intercepts if values.ndim == 2 else float(intercepts[0])
        return self

    def predict(self, X: Any) -> Array:
        """f, or exp(f) for the Poisson loss."""
        f = self._decide(X)
        return self.loss_.response(f if self.coef_.ndim == 2 else f[:, 0])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags


@dataclass(eq=False, repr=False)
class LinearNoveltyDetector(OutlierMixin, LinearModel):
    """Separates the rows from the origin: minimises alpha·penalty(w) + mean max(0, 1 - f).

    A row is novel where f is below 1, so the columns must not be centred. ``LinearModel``
    describes the parameters.
    """

    fit_intercept = False
    wants_scaled_columns = False

    alpha: float = 1e-4
    _: KW_ONLY
    loss: Any = "novelty"

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, comm: Any = None) -> Self:
        with self._together(comm) as ranks:
            data = self._begin(X, ranks)
            loss = self._resolve_loss(["novelty"])
            weights, data = drop_weightless(
                shard_weights(sample_weight, data.shape[0], ranks), data
            )
            [self.coef_], _ = self._minimise(data, loss, [np.ones(len(weights))], weights, 1, ranks)
            self.intercept_, self.offset_ = 0.0, 1.0
        return self

    def score_samples(self, X: Any) -> Array:
        """f, which is lower for a more unusual row."""
        return self._decide(X)[:, 0]

    def decision_function(self, X: Any) -> Array:
        """f - 1, which is negative for a novel row."""
        return self.score_samples(X) - self.offset_

    def predict(self, X: Any) -> Array:
        """-1 for a novel row, and 1 for any other."""
        return np.where(self.decision_function(X) < 0, -1, 1)


def _named(name: str, function: Any) -> Any:
    # scikit-learn's scorers tell methods apart by their names.
    function.__name__ = name
    return function
