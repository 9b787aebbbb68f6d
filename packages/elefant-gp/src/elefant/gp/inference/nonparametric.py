"""Nonparametric variational inference: a mixture of Gaussians over the inducing values.

The first component is the best single Gaussian. Each further one is the best of several seeds, and
then all take natural-gradient steps together.
"""

from contextlib import suppress
from typing import Any

import numpy as np

from elefant.core import checks
from elefant.core.memory import require_memory
from elefant.core.threads import single_threaded_blas
from elefant.gp import blas, triangles
from elefant.gp.inference.base import Inference, Iterative
from elefant.gp.inference.belief import Belief, Pull
from elefant.gp.inference.mixture import Mixture
from elefant.gp.inference.natural_ascent import Climb, climb, negligible_gain
from elefant.gp.inference.seeds import larger_mixtures
from elefant.gp.inference.sparse import Sparse, Variational
from elefant.gp.inference.stochastic import Stochastic, Stream, basis_of
from elefant.gp.likelihoods.base import Likelihood
from elefant.gp.priors.features import weighted_square
from elefant.gp.priors.inducing import InducingPrior
from elefant.gp.problem import Approximation, Problem
from elefant.gp.selection.automatic import automatic_inference
from elefant.gp.triangles import NotPositiveDefiniteError

# Steps before seeds are compared.
TRIAL_STEPS = 8


class Nonparametric(Sparse, Iterative):
    """A mixture of ``n_components`` Gaussians, for posteriors with several modes.

    ``tol`` is the gain, in nats a row, below which no further step is taken.
    """

    def __init__(self, n_components: int = 2, tol: float = 1e-6, max_iter: int = 1000) -> None:
        self.n_components = n_components
        self.tol = tol
        self.max_iter = max_iter

    def suits(self, likelihood: Likelihood) -> bool:
        return True

    def stand_in(self, problem: Problem) -> Inference:
        size = (problem.likelihood, len(problem), np.size(problem.mean))
        name = automatic_inference(*size, learns=True, has_inducing=True)
        return Variational() if name == "variational" else Stochastic()

    def infer(self, problem: Problem, start: Any = None) -> Approximation:
        count = checks.integer("n_components", self.n_components, at_least=1, at_most=32)
        size = 8 * np.size(problem.mean) * problem.inducing.shape[0] ** 2
        require_memory(size * count * (count + 12), f"n_components={count}", "take fewer points")
        with single_threaded_blas():
            found = self._resume(problem, start) if isinstance(start, Mixture) else None
            found = found or self._grow(problem, self._single(problem, start), count)
        mixture, review, status, history = found
        return Approximation(
            review.bound,
            lambda: mixture.slopes(problem, review.shares),
            lambda: mixture.posterior(problem, review.shares),
            *(status, len(history), mixture.basis.jitter, mixture, np.array(history)),
        )

    def _climb(self, problem: Problem, mixture: Mixture, steps: int | None = None) -> Climb:
        tol, limit = self.limits(problem)
        return climb(
            mixture, problem, max(tol * len(problem), negligible_gain(problem)), steps or limit
        )

    def _resume(self, problem: Problem, old: Mixture) -> Climb | None:
        """From the mixture for other hyperparameters, unless it is improper under these."""
        variational = isinstance(self.stand_in(problem), Variational)
        basis = InducingPrior(problem).basis if variational else basis_of(problem)
        with suppress(NotPositiveDefiniteError):
            return self._climb(problem, old.carried(basis))
        return None

    def _single(self, problem: Problem, start: Any) -> Belief:
        """The best Gaussian. ``start`` may be the stand-in's state."""
        state = (
            self.stand_in(problem)
            .infer(problem, None if isinstance(start, Mixture) else start)
            .state
        )
        if isinstance(state, Stream):
            return state.belief(basis_of(problem), len(problem))
        prior = InducingPrior(problem)
        squares, shift = prior.total(
            lambda rows, block: (
                weighted_square(block.features, state.precision[rows]),
                blas.product(block.features, state.shift[rows]),
            )
        )
        return Belief(prior.basis, Pull(triangles.mirror(squares)[None], shift[None]))

    def _grow(self, problem: Problem, first: Belief, count: int) -> Climb:
        best = self._climb(problem, Mixture([first]))
        while len(beliefs := best.belief.beliefs) < count:
            heaviest = int(best.review.shares.argmax())
            seeds = map(Mixture, larger_mixtures(problem, beliefs, heaviest))
            trial = max((self._climb(problem, seed, TRIAL_STEPS) for seed in seeds), key=_bound)
            trial = self._climb(problem, trial.belief)
            if _bound(trial) <= _bound(best):
                # Two copies of a component are as good as it is, so more are never worse.
                trial = self._climb(problem, Mixture([*beliefs, beliefs[heaviest]]))
            best = trial
        return best


def _bound(found: Climb) -> float:
    return float(found.review.bound)
