"""Classification by a vote among one machine for each pair of classes."""

import itertools
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, Self

import numpy as np

from elefant.core import BoundKernel, Result, checks
from elefant.core.bound import PARALLEL_WORK
from elefant.core.checks import Array
from elefant.core.component import cached
from elefant.core.data import Data
from elefant.core.estimator import ClassifierMixin
from elefant.core.problems import KernelQP
from elefant.core.threads import parallel_map, spans, thread_count
from elefant.svm.class_pairs import ClassPairs
from elefant.svm.machine import SupportVectorMachine
from elefant.svm.native import native
from elefant.svm.training import Training

Solve = Callable[[KernelQP], Result]


@dataclass(eq=False, repr=False)
class PairwiseClassifier(ClassifierMixin, SupportVectorMachine):
    """Fitted attributes are laid out, and signed, as in scikit-learn's ``SVC``.

    With ``rank``, every pair uses every support vector, and ``dual_coef_`` has a row for each pair.

    Parameters
    ----------
    decision_function_shape
        ``"ovr"`` gives each class its votes, with ties broken by the margins; ``"ovo"`` gives
        the decision of each pair.
    break_ties
        Let ``predict`` break ties by the margins too, instead of taking the first class.
    """

    _: KW_ONLY
    decision_function_shape: str = "ovr"
    break_ties: bool = False

    def fit(self, X: object, y: object, sample_weight: object = None) -> Self:
        """Train on rows and labels. A row of weight 0 counts as absent."""
        data = self._check_training_rows(X)
        classes, every_label = self._check_labels(y, data.shape[0])
        weights = checks.sample_weights(sample_weight, len(every_label))
        checks.choice("decision_function_shape", self.decision_function_shape, ["ovr", "ovo"])
        totals = np.bincount(every_label, weights)
        factors = self._class_factors(classes, totals)
        present = totals * factors > 0
        if present.sum() < 2:
            raise ValueError(
                f"y needs at least 2 classes with a positive weight, but has {present.sum()} "
                f"class: {classes[present].tolist()}"
            )
        kept = np.flatnonzero(weights * factors[every_label])
        costs = (weights * factors[every_label])[kept]
        labels = (np.cumsum(present) - 1)[every_label[kept]]
        members = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
        self._check_classes(classes[present], (totals * factors)[present])

        with self._training(data, weights * present[every_label]) as training:
            results, margins = self._solve_pairs(training, members, costs)
        # With two classes, a positive decision means the second; with more, a pair's first.
        scales = (-1.0 if len(members) == 2 else 1.0) / np.array(margins)
        coefficients = [scale * result.x for scale, result in zip(scales, results, strict=True)]
        intercept = scales * [np.mean(result.y) for result in results if result.y is not None]
        if training.reduction is None:
            support, dual_coef = _gather(members, coefficients)
        else:
            rows = map(np.concatenate, itertools.combinations(members, 2))
            support = training.reduction[1]
            dual_coef = np.array(list(map(training.landmark_coefficients, rows, coefficients)))

        self.classes_ = classes[present]
        self.class_weight_ = factors[present]
        self.n_support_ = np.bincount(labels[support], minlength=len(members))
        self.n_iter_ = np.array([result.iterations for result in results])
        self.objective_ = np.array([result.objective for result in results])
        self._keep(training, results, data, kept[support], dual_coef, intercept)
        self._review(results)
        return self

    def predict(self, X: object) -> Array:
        """The class with the most votes."""
        data = self._check_rows(X, keep_float32=True)
        if len(self.classes_) == 2:
            return np.asarray(self.classes_[(self._decide(data)[:, 0] > 0).astype(int)])
        rank = self._scores if self.break_ties else lambda decisions: self._tally(decisions)[0]
        winners = self._by_bands(data, lambda decisions: rank(decisions).argmax(axis=1))
        return np.asarray(self.classes_[winners])

    def decision_function(self, X: object) -> Array:
        """One value a row for two classes. For more, see ``decision_function_shape``."""
        data = self._check_rows(X, keep_float32=True)
        if len(self.classes_) == 2:
            return self._decide(data)[:, 0]
        if self.decision_function_shape == "ovo":
            return self._decide(data)
        return self._by_bands(data, self._scores)

    @abstractmethod
    def _machine(
        self, solve: Solve, kernel: BoundKernel, signs: Array, weights: Array
    ) -> tuple[Result, float]:
        """Solve one pair, whose rows of sign 1 come first. Also returns the solution's margin."""

    def _class_factors(self, classes: Array, totals: Array) -> Array:
        return np.ones(len(classes))

    def _check_classes(self, classes: Array, totals: Array) -> None:
        """Raise if the model's parameters do not suit classes of these total weights."""

    def _review(self, results: list[Result]) -> None:
        """Record or check whatever else the pairs' solutions hold."""

    def _solve_pairs(
        self, training: Training, members: list[Array], weights: Array
    ) -> tuple[list[Result], list[float]]:
        kernels = ClassPairs(training.bound, members, training.cache_bytes // 2)
        pairs = list(itertools.combinations(range(len(members)), 2))
        sizes = np.array([len(members[first]) + len(members[second]) for first, second in pairs])
        work = sizes.astype(float) ** 2
        # Threads take whole pairs, unless those are too small, or one would keep the rest waiting.
        together = work.max() * training.bound.cost > PARALLEL_WORK and 2 * work.max() < work.sum()
        share = (0.5 if kernels.sharing else 1.0) / (thread_count() if together else 1)

        def solve(number: int) -> tuple[Result, float]:
            first, second = (members[label] for label in pairs[number])
            signs = np.repeat([1.0, -1.0], [len(first), len(second)])
            kernel, own = kernels.pair(*pairs[number]), weights[np.concatenate([first, second])]
            return self._machine(
                partial(training.solve, number=number, share=share), kernel, signs, own
            )

        order = np.argsort(-sizes, kind="stable").tolist()
        solved = parallel_map(solve, order) if together else [solve(number) for number in order]
        results, margins = zip(*(solved[position] for position in np.argsort(order)), strict=True)
        return list(results), list(margins)

    def _is_by_class(self) -> bool:
        """Whether ``dual_coef_`` has a row for each other class, instead of each pair."""
        return len(self.dual_coef_) != len(self._intercept)

    def _decide(self, X: Data) -> Array:
        if not self._is_by_class():
            return super()._decide(X)
        return self._by_bands(X, lambda decisions: decisions)

    def _by_bands(self, X: Data, summarise: Callable[[Array], Array]) -> Array:
        """A summary of the pairs' decisions, which are never all held at once."""
        height = max(min(2**17 // len(self._intercept), 512), 6)
        bands = spans(X.shape[0], height)
        if not self._is_by_class():
            return np.concatenate(
                parallel_map(lambda rows: summarise(self._decide(X[rows])), bands)
            )
        expansions, (left, right) = self._class_expansions, self._pair_columns

        def band(rows: slice) -> Array:
            new = self._support.bind(X[rows])
            parts = np.hstack([expansion(new) for expansion in expansions])
            decisions = parts.take(left, axis=1)
            decisions += parts.take(right, axis=1)
            decisions += self._intercept
            return summarise(self._finite(decisions))

        return np.concatenate(parallel_map(band, bands))

    def _tally(self, decisions: Array) -> tuple[Array, Array]:
        count = len(self.classes_)
        if decisions.shape[1] != count * (count - 1) // 2:
            raise ValueError(f"the model has {count} classes but {decisions.shape[1]} pairs")
        votes, margins = np.zeros((2, len(decisions), count))
        native.call("count_votes", decisions, len(decisions), count, votes, margins)
        return votes, margins

    def _scores(self, decisions: Array) -> Array:
        votes, margins = self._tally(decisions)
        # Margins are squeezed into (-1/3, 1/3), so that they only ever break ties.
        return np.asarray(votes + margins / (3 * (abs(margins) + 1)))

    def _coefficients(self) -> Any:
        from scipy.sparse import csr_array

        if not self._is_by_class():
            return self.dual_coef_
        count = len(self.classes_)
        pair_of = np.zeros(count * (count - 1), int)
        for columns in self._pair_columns:
            pair_of[columns] = np.arange(len(columns))
        opponent, vector = np.nonzero(self.dual_coef_)
        owner = np.repeat(np.arange(count), self.n_support_)[vector]
        places = (pair_of[owner * (count - 1) + opponent], vector)
        return csr_array(
            (self.dual_coef_[opponent, vector], places), (len(self._intercept), len(self.support_))
        )

    @cached
    def _class_expansions(self) -> list[Callable[[BoundKernel], Array]]:
        """For each class, its support vectors' part in its decision against every other."""
        ends = np.cumsum(self.n_support_).tolist()
        return [
            self._support.take(slice(begin, end)).expansion(self.dual_coef_[:, begin:end].T)
            for begin, end in itertools.pairwise([0, *ends])
        ]

    @cached
    def _pair_columns(self) -> tuple[Array, Array]:
        """Where each pair's two parts are, among the class expansions side by side."""
        count = len(self.classes_)
        first, second = np.triu_indices(count, 1)
        return first * (count - 1) + second - 1, second * (count - 1) + first


def _gather(members: list[Array], coefficients: list[Array]) -> tuple[Array, Array]:
    """The support vectors class by class, and their coefficients against each other class."""
    tables = [np.zeros((len(members) - 1, len(rows))) for rows in members]
    pairs = itertools.combinations(range(len(members)), 2)
    for (first, second), values in zip(pairs, coefficients, strict=True):
        tables[first][second - 1] = values[: len(members[first])]
        tables[second][first] = values[len(members[first]) :]
    table = np.hstack(tables)
    used = table.any(axis=0)
    return np.concatenate(members)[used], table[:, used]
