"""Nearest-neighbour models, with scikit-learn's interface."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np

from elefant.core import checks
from elefant.core.checks import Array
from elefant.core.data import as_dense
from elefant.core.estimator import ClassifierMixin, Estimator, RegressorMixin
from elefant.covertree.metrics import is_table, resolve_metric
from elefant.covertree.tree import CoverTree


@dataclass(eq=False, repr=False)
class _NeighboursModel(Estimator):
    n_neighbors: int = 5
    metric: Any = "euclidean"

    @property
    def wants_scaled_columns(self) -> bool:
        """Scaling would spoil angles on the globe, and does nothing for Hamming distance."""
        return self.metric not in ("haversine", "hamming")

    @property
    def n_samples_fit_(self) -> int:
        """The number of training rows."""
        return len(self.tree_)

    def kneighbors(
        self, X: object = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Any:
        """The distances and indices of each row's neighbours, nearest first.

        Without ``X``, those of the training rows, each without itself.
        """
        queries = self._queries(X)
        given = self.n_neighbors if n_neighbors is None else n_neighbors
        k = checks.integer("n_neighbors", given, at_least=1)
        if k > (available := len(self.tree_) - (X is None)):
            raise ValueError(
                f"n_neighbors={k} must be at most {available}: n_samples={len(self.tree_)} in fit"
            )
        distances, indices = self.tree_.query(queries, k)
        return (distances, indices) if return_distance else indices

    def kneighbors_graph(
        self, X: object = None, n_neighbors: int | None = None, mode: str = "connectivity"
    ) -> Any:
        """``kneighbors`` as a CSR matrix of ones, or with ``mode="distance"`` of distances."""
        distances, indices = self.kneighbors(X, n_neighbors)
        return self._graph(distances, indices, mode)

    def _index(self, data: Any) -> None:
        self.tree_: CoverTree = CoverTree(data, self.metric)

    def _training_rows(self, X: object) -> Any:
        takes = resolve_metric(self.metric).takes
        if takes == "any":
            takes = "vectors" if is_table(X) else "objects"
        data = self._begin_fit(X, takes, keep_float32=True)
        checks.integer("n_neighbors", self.n_neighbors, at_least=1)
        return as_dense(data)

    def _queries(self, X: object) -> Any:
        self._require_fitted()
        return None if X is None else self._check_rows(X, keep_float32=True)

    def _graph(self, distances: Array, indices: Array, mode: str) -> Any:
        from scipy.sparse import csr_matrix

        checks.choice("mode", mode, ["connectivity", "distance"])
        if indices.ndim == 2:
            starts = np.arange(0, indices.size + 1, indices.shape[1])
            distances, indices = distances.ravel(), indices.ravel()
        else:
            starts = np.cumsum([0, *map(len, indices)])
            distances, indices = np.concatenate(distances), np.concatenate(indices)
        values = distances if mode == "distance" else np.ones(len(indices))
        return csr_matrix((values, indices, starts), shape=(len(starts) - 1, len(self.tree_)))


@dataclass(eq=False, repr=False)
class NearestNeighbors(_NeighboursModel):
    """Exact neighbour search. ``metric`` is as in ``CoverTree``, and ``tree_`` is the tree."""

    _: KW_ONLY
    radius: float = 1.0

    def fit(self, X: object, y: object = None) -> Self:
        """Index the rows."""
        self._index(self._training_rows(X))
        return self

    def radius_neighbors(
        self, X: object = None, radius: float | None = None, return_distance: bool = True
    ) -> Any:
        """The distances and indices of the training rows within a radius, nearest first."""
        queries = self._queries(X)
        found = self.tree_.query_radius(queries, self.radius if radius is None else radius)
        return found if return_distance else found[1]

    def radius_neighbors_graph(
        self, X: object = None, radius: float | None = None, mode: str = "connectivity"
    ) -> Any:
        """``radius_neighbors`` as a CSR matrix, like ``kneighbors_graph``."""
        distances, indices = self.radius_neighbors(X, radius)
        return self._graph(distances, indices, mode)


@dataclass(eq=False, repr=False)
class _VotingModel(_NeighboursModel):
    _: KW_ONLY
    weights: Any = "uniform"

    def search_space(self, X: Any, y: object) -> dict[str, list[Any]]:
        """Candidate parameters for a search."""
        counts = [k for k in (41, 21, 11, 7, 5, 3, 1) if k <= max(np.shape(X)[0] // 2, 1)]
        return {"weights": ["uniform", "distance"], "n_neighbors": counts}

    def _training_rows(self, X: object) -> Any:
        data = super()._training_rows(X)
        if not callable(self.weights):
            checks.choice("weights", self.weights, ["uniform", "distance"])
        return data

    def _votes(self, X: object) -> tuple[Array, Array]:
        """Each row's neighbours, and their weights, whose sum is positive."""
        distances, indices = self.kneighbors(X)
        if self.weights == "uniform":
            return indices, np.ones(indices.shape)
        if self.weights == "distance":
            # Relative to the nearest, which cannot overflow; exact matches get all the weight.
            ones = np.ones(indices.shape)
            return indices, np.divide(distances[:, :1], distances, out=ones, where=distances > 0)
        weights = checks.finite("weights", checks.floats("weights", self.weights(distances)))
        if weights.shape != indices.shape or weights.min() < 0 or not weights.any(axis=1).all():
            raise ValueError(
                "weights must return one value of at least 0 for each distance, and no row of zeros"
            )
        return indices, weights


class KNeighborsClassifier(ClassifierMixin, _VotingModel):
    """The vote of the nearest training rows. A tied vote goes to the first of ``classes_``.

    ``weights`` is ``"uniform"``, ``"distance"`` (its inverse), or a function of the distances.
    """

    def fit(self, X: object, y: object) -> Self:
        """Index the rows, and keep their labels."""
        data = self._training_rows(X)
        classes, labels = self._check_labels(y, len(data))
        self._index(data)
        self.classes_, self.labels_ = classes, labels
        return self

    def predict_proba(self, X: object) -> Array:
        """Each class's share of the vote. With ``X=None``, each training row is left out."""
        indices, weights = self._votes(X)
        rows, classes = len(indices), len(self.classes_)
        cells = self.labels_[indices] + classes * np.arange(rows)[:, None]
        votes = np.bincount(cells.ravel(), weights.ravel(), rows * classes).reshape(rows, classes)
        return np.asarray(votes / votes.sum(axis=1, keepdims=True))

    def predict(self, X: object) -> Array:
        """The class with the largest vote."""
        winners = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[winners])


class KNeighborsRegressor(RegressorMixin, _VotingModel):
    """The mean target of the nearest training rows, with ``weights`` as in the classifier."""

    def fit(self, X: object, y: object) -> Self:
        """Index the rows, and keep their targets, of which each may have several."""
        data = self._training_rows(X)
        targets = self._check_targets(y, len(data), several=True).copy()
        self._index(data)
        self.targets_ = targets
        return self

    def predict(self, X: object) -> Array:
        """The weighted mean. With ``X=None``, each training row is left out."""
        indices, weights = self._votes(X)
        shares = weights / weights.sum(axis=1, keepdims=True)
        return np.asarray(np.einsum("ij,ij...->i...", shares, self.targets_[indices]))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
