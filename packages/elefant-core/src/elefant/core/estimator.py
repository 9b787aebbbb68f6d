"""scikit-learn's estimator contract, for the model packages.

This is the one module that imports scikit-learn, which the extra ``elefant-core[models]`` brings.
"""

import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

try:
    from sklearn.base import (
        BaseEstimator,
        ClassifierMixin,
        ClassNamePrefixFeaturesOutMixin,
        OutlierMixin,
        RegressorMixin,
        TransformerMixin,
    )
    from sklearn.exceptions import ConvergenceWarning, NotFittedError
    from sklearn.utils.multiclass import check_classification_targets
    from sklearn.utils.validation import column_or_1d, validate_data
except ModuleNotFoundError as error:
    raise ImportError(
        "models need the extra elefant-core[models]; install it with: pip install scikit-learn"
    ) from error

from elefant.core import checks
from elefant.core.checks import Array
from elefant.core.data import Data, as_objects, as_vectors, holds_objects, is_sparse
from elefant.core.model import Model
from elefant.core.solver import Status

__all__ = [
    "ClassNamePrefixFeaturesOutMixin",
    "ClassifierMixin",
    "ConvergenceWarning",
    "Estimator",
    "OutlierMixin",
    "RegressorMixin",
    "TransformerMixin",
    "class_weights",
]

INPUT_ATTRIBUTES = {"n_features_in_", "feature_names_in_"}


class Estimator(Model, BaseEstimator):
    """A model of rows. Its mixins go before it: ``class Mine(ClassifierMixin, Estimator)``."""

    if TYPE_CHECKING:
        n_features_in_: int

    __repr__ = BaseEstimator.__repr__

    def _begin_fit(self, X: object, takes: str = "vectors", *, keep_float32: bool = False) -> Data:
        """Forget any earlier fit, and check the training rows, which may share X's memory.

        ``takes`` is as in ``Kernel``.
        """
        self._clear_caches()
        for name in [name for name in vars(self) if _is_fitted_attribute(name)]:
            delattr(self, name)
        if takes == "objects" or (takes == "any" and holds_objects(X)):
            return _non_empty(as_objects(X))
        if hasattr(self, "kernel") and isinstance(X, list) and X and isinstance(X[0], str | bytes):
            raise ValueError(
                f"X holds strings, but kernel={self.kernel!r} takes numbers; try 'string'"
            )
        return self._check_vectors(X, reset=True, keep_float32=keep_float32)

    def _check_rows(self, X: object, *, keep_float32: bool = False) -> Data:
        """Check that the model is fitted, and that ``X`` is like its training rows."""
        self._require_fitted()
        if not hasattr(self, "n_features_in_"):
            return as_objects(X)
        return self._check_vectors(X, reset=False, keep_float32=keep_float32)

    def _check_labels(self, y: object, length: int) -> tuple[Array, Array]:
        """The sorted classes, and each row's position among them."""
        labels = self._check_column(y, length)
        if labels.dtype.kind == "f":
            checks.finite("y", labels)
        if labels.dtype.kind == "O":
            for row, label in enumerate(labels):
                if label is None or (isinstance(label, float) and np.isnan(label)):
                    raise ValueError(f"y is missing ({label}) at position {row}")
        if labels.dtype.kind not in "biuU":
            check_classification_targets(labels)
        if labels.dtype.kind not in "biuf":
            return np.unique(labels, return_inverse=True)
        # On numbers this is several times faster than sorting positions.
        classes = np.unique(labels)
        return classes, classes.searchsorted(labels)

    def _check_targets(self, y: object, length: int, *, several: bool = False) -> Array:
        """Finite float targets: a vector, or with ``several`` perhaps a matrix."""
        if several and y is not None and not is_sparse(y) and np.asarray(y).ndim == 2:
            targets = _one_for_each_row(np.asarray(y), length)
        else:
            targets = self._check_column(y, length)
        return checks.finite("y", checks.floats("y", targets))

    def _record_stop(
        self,
        status: str,
        iterations: int,
        advice: str,
        *,
        gap: float | None = None,
        converged: bool | None = None,
    ) -> None:
        """Set ``status_`` and ``converged_``. If the fit fell short, warn with what might help.

        By default, only the status ``"optimal"`` counts as converged.
        """
        self.status_ = str(status)
        self.converged_ = status == Status.OPTIMAL if converged is None else converged
        if not self.converged_:
            left = "" if gap is None else f" with a gap of {gap:.3g}"
            warnings.warn(
                f"{type(self).__name__} did not converge: {status} after {iterations} "
                f"iterations{left}; {advice}",
                ConvergenceWarning,
                stacklevel=3,
            )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        kernel = getattr(self, "kernel", None)
        named = isinstance(kernel, str) and kernel == "precomputed"
        tags.input_tags.pairwise = named or getattr(kernel, "pairwise", False)
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        # A fit that failed may have got as far as recording its input.
        for name in reversed(vars(self)):
            if _is_fitted_attribute(name) and name not in INPUT_ATTRIBUTES:
                return True
        return False

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first")

    def _check_vectors(self, X: Any, *, reset: bool, keep_float32: bool) -> Data:
        data = _non_empty(as_vectors(X, keep_float32=keep_float32))
        columns = getattr(X, "columns", None)
        if reset and columns is None:
            self.n_features_in_ = data.shape[1]
        elif reset or not self._is_like_training(data.shape[1], columns):
            # Only new names and mismatches need scikit-learn, which takes long on one row.
            validate_data(self, data if columns is None else X, reset=reset, skip_check_array=True)
        return data

    def _is_like_training(self, width: int, columns: Any) -> bool:
        names = vars(self).get("feature_names_in_")
        if names is None or columns is None:
            return width == self.n_features_in_ and names is columns
        return list(columns) == list(names)

    def _check_column(self, y: object, length: int) -> Array:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None"
            )
        plain = type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind != "c"
        return _one_for_each_row(np.asarray(y if plain else column_or_1d(y, warn=True)), length)


def __getattr__(name: str) -> Any:
    # Importing this takes a tenth of a second, which only feature selectors should pay.
    if name == "SelectorMixin":
        from sklearn.feature_selection import SelectorMixin

        return SelectorMixin
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def class_weights(given: object, classes: Array, totals: Array) -> Array:
    """One factor for each class, from None, ``"balanced"`` or a mapping of some labels.

    ``totals`` is the sum of each class's sample weights.
    """
    if given is None:
        return np.ones(len(classes))
    if isinstance(given, str):
        checks.choice("class_weight", given, ["balanced"])
        present = totals > 0
        return np.asarray(totals.sum() / present.sum() / np.where(present, totals, np.inf))
    if not isinstance(given, dict):
        raise TypeError(f"class_weight={given!r} must be None, 'balanced' or a dict")
    labels = classes.tolist()
    unknown = [label for label in given if label not in labels]
    # A fold may lack a class; a label is a mistake only if some class is left without a weight.
    if unknown and any(label not in given for label in labels):
        raise ValueError(f"class_weight names {unknown[0]!r}, but the classes are {labels}")
    return np.array(
        [checks.number(f"class_weight[{c!r}]", given.get(c, 1.0), at_least=0) for c in labels]
    )


def _is_fitted_attribute(name: str) -> bool:
    return name.endswith("_") and not name.startswith("__")


def _non_empty(data: Data) -> Data:
    for length, unit in zip(data.shape, ("sample", "feature"), strict=False):
        if length == 0:
            raise ValueError(
                f"X has 0 {unit}(s) (shape={data.shape}) while a minimum of 1 is required."
            )
    return data


def _one_for_each_row(y: Array, length: int) -> Array:
    if len(y) != length:
        raise ValueError(f"X and y have inconsistent numbers of samples: {length} and {len(y)}")
    return y
