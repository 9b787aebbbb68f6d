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
from elefant.svm.pair_solutions import PairSolutions
from elefant.svm.small_pairs import Outcomes, PairDuals, small_bands, solve_small_pairs
from elefant.svm.training import Training

Solve = Callable[[KernelQP], Result]
# Fewer kernel values than this are computed in one call, instead of class by class.
FEW_VALUES = 20_000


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
        order, ends = np.argsort(labels, kind="stable"), np.bincount(labels).cumsum().tolist()
        members = [order[begin:end] for begin, end in itertools.pairwise([0, *ends])]
        self._check_classes(classes[present], (totals * factors)[present])

        with self._training(data, weights * present[every_label]) as training:
            solutions = self._solve_pairs(training, members, costs)
        table, intercept = solutions.decision_functions()
        if training.reduction is None:
            used = table.any(axis=0)
            support, dual_coef = order[used], table[:, used]
        else:
            rows = map(np.concatenate, itertools.combinations(members, 2))
            coefficients = map(partial(solutions.read, table), range(len(intercept)))
            support = training.reduction[1]
            dual_coef = training.landmark_coefficients(rows, coefficients)

        self.classes_ = classes[present]
        self.class_weight_ = factors[present]
        self.n_support_ = np.bincount(labels[support], minlength=len(members))
        self.n_iter_ = solutions.iterations.astype(int)
        self.objective_ = solutions.objectives.copy()
        self._keep(training, solutions.results.values(), data, kept[support], dual_coef, intercept)
        self._review(solutions)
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

    @abstractmethod
    def _pair_duals(self, weights: list[Array]) -> PairDuals:
        """All pairs' problems at once, given the weights of each class's rows."""

    def _margins(self, outcomes: Outcomes, training: Training) -> Array:
        """The margin of each pair that was solved along with others; NaN to solve it alone."""
        return np.where(outcomes.gap <= training.tol, 1.0, np.nan)

    def _class_factors(self, classes: Array, totals: Array) -> Array:
        return np.ones(len(classes))

    def _check_classes(self, classes: Array, totals: Array) -> None:
        """Raise if the model's parameters do not suit classes of these total weights."""

    def _review(self, solutions: PairSolutions) -> None:
        """Record or check whatever else the pairs' solutions hold."""

    def _solve_pairs(
        self, training: Training, members: list[Array], weights: Array
    ) -> PairSolutions:
        solutions = PairSolutions([len(rows) for rows in members])
        if bands := small_bands(training, solutions.sizes):
            duals = self._pair_duals([weights[rows] for rows in members])
            outcomes = solve_small_pairs(training, members, bands, duals)
            solutions.adopt(duals.table, outcomes, self._margins(outcomes, training))
        if numbers := solutions.unsolved():
            self._solve_each(training, members, weights, solutions, numbers)
        return solutions

    def _solve_each(
        self,
        training: Training,
        members: list[Array],
        weights: Array,
        solutions: PairSolutions,
        numbers: list[int],
    ) -> None:
        kernels = ClassPairs(training.bound, members, training.cache_bytes // 2)
        work = {
            n: sum(solutions.sizes[label] for label in solutions.pairs[n]) ** 2 for n in numbers
        }
        most = max(work.values())
        # Threads take whole pairs, unless those are too small, or one would keep the rest waiting.
        together = most * training.bound.cost > PARALLEL_WORK and 2 * most < sum(work.values())
        share = (0.5 if kernels.sharing else 1.0) / (thread_count() if together else 1)

        def solve(number: int) -> None:
            pair = solutions.pairs[number]
            first, second = (members[label] for label in pair)
            signs = np.ones(len(first) + len(second))
            signs[len(first) :] = -1
            kernel, own = kernels.pair(*pair), weights[np.concatenate([first, second])]
            solver = partial(training.solve, number=number, share=share)
            solutions.record(number, *self._machine(solver, kernel, signs, own))

        parallel_map(solve, sorted(numbers, key=work.__getitem__, reverse=True), only_if=together)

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
        if X.shape[0] * len(self.support_) < FEW_VALUES and not self._support.linear_expansion:
            values = self._support.bind(X).against(self._support)
            decisions = np.ascontiguousarray((self._pair_coefficients @ values.T).T)
            return summarise(self._finite(decisions + self._intercept))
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
        return self._pair_coefficients if self._is_by_class() else self.dual_coef_

    @cached
    def _pair_coefficients(self) -> Any:
        from scipy.sparse import csr_array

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
