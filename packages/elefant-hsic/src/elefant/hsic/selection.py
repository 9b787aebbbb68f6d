"""Feature selection by dependence (Song et al., "Supervised feature selection via dependence
estimation", 2007)."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np

from elefant.core import checks
from elefant.core.checks import Array
from elefant.core.data import as_dense
from elefant.core.estimator import Estimator, SelectorMixin
from elefant.core.kernel import kernel_for
from elefant.core.progress import progress
from elefant.hsic.criterion import weights_for
from elefant.hsic.feature_scores import Scorer, scorer_for


@dataclass(eq=False, repr=False)
class HSICSelector(SelectorMixin, Estimator):
    """Ranks all the features. ``ranking_`` gives each its place, from 1 for the best.

    Parameters
    ----------
    n_features_to_select
        How many ``transform`` keeps. None is half.
    kernel
        For the features. An object keeps its scale throughout. One given by name is rescaled in
        each round to the features still in play.
    kernel_y
        For real targets. Class labels count only as equal or not.
    optimize
        Tune the kernel's scale for the criterion in each round.
    fraction
        The share of the current features that a round removes or adds; always at least one.
    """

    n_features_to_select: int | None = None
    kernel: Any = "gauss"
    _: KW_ONLY
    kernel_y: Any = "gauss"
    optimize: bool = False
    fraction: float = 0.1
    unbiased: bool = True
    verbose: bool = False

    def fit(self, X: object, y: Any) -> Self:
        """Rank the features by what they say about ``y``. Constant ones come last."""
        data = as_dense(self._begin_fit(X))
        rows, features = data.shape
        targets = (
            y if np.ndim(getattr(y, "values", np.asarray(y))) == 2 else self._check_column(y, rows)
        )
        wanted = (
            max(features // 2, 1)
            if self.n_features_to_select is None
            else self.n_features_to_select
        )
        wanted = checks.integer("n_features_to_select", wanted, at_least=1, at_most=features)
        fraction = checks.number("fraction", self.fraction, at_least=0, at_most=1)
        weights = weights_for(rows, targets, self.kernel_y, self.unbiased)
        kernel, rescale = kernel_for(self.kernel, data), isinstance(self.kernel, str)
        scorer = scorer_for(kernel, data, weights, rescale=rescale, optimize=self.optimize)
        varying = np.ptp(data, axis=0) > 0
        with progress(self.verbose, type(self).__name__, int(varying.sum())) as advance:
            order = self._order(scorer, np.flatnonzero(varying), fraction, advance)
        self.kernel_ = kernel
        self.ranking_: Array = 1 + np.argsort(np.concatenate([order, np.flatnonzero(~varying)]))
        self.support_: Array = self.ranking_ <= wanted
        return self

    @abstractmethod
    def _order(
        self, scorer: Scorer, features: Array, fraction: float, advance: Callable[..., None]
    ) -> Array:
        """The features, best first."""

    def _get_support_mask(self) -> Array:
        self._require_fitted()
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class BAHSIC(HSICSelector):
    """Backward elimination, which also finds features that matter only together.

    Each round removes those without which the criterion is highest. See ``HSICSelector``.
    """

    def _order(
        self, scorer: Scorer, features: Array, fraction: float, advance: Callable[..., None]
    ) -> Array:
        removed: list[Array] = []
        while len(features) > 1:
            features = features[np.argsort(scorer.scores(features, features, -1), kind="stable")]
            kept = len(features) - max(int(fraction * len(features)), 1)
            features, gone = features[:kept], features[kept:]
            removed.insert(0, gone)
            advance(len(gone))
        return np.concatenate([features, *removed])


class FOHSIC(HSICSelector):
    """Forward selection. Each round adds the features with which the criterion is highest.

    See ``HSICSelector``.
    """

    def _order(
        self, scorer: Scorer, features: Array, fraction: float, advance: Callable[..., None]
    ) -> Array:
        chosen = features[:0]
        while len(features):
            features = features[np.argsort(-scorer.scores(chosen, features, 1), kind="stable")]
            # Far down the ranking, single steps would cost much and change little.
            count = max(int(fraction * len(chosen)), 1)
            chosen, features = np.append(chosen, features[:count]), features[count:]
            advance(count)
        return chosen
