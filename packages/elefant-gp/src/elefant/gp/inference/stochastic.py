"""Stochastic variational inference: natural-gradient steps on minibatches of the rows."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from elefant.core import Component, Status, checks
from elefant.core.checks import Array
from elefant.core.threads import single_threaded_blas
from elefant.gp.inference.belief import Belief, Pull, Review
from elefant.gp.inference.natural_ascent import climb, negligible_gain
from elefant.gp.inference.sparse import Sparse
from elefant.gp.likelihoods.base import Likelihood
from elefant.gp.likelihoods.noise import Gaussian
from elefant.gp.priors.basis import Basis
from elefant.gp.problem import Approximation, Problem
from elefant.gp.triangles import NotPositiveDefiniteError

# More than the other methods', as a belief is carried from basis to basis.
JITTER = 1e-7
# Minibatch steps before the first full pass, if no search has taken any.
FIRST_STEPS = 20
# Steps towards the mode, before expectations and gradients mean anything.
WARM_UP = 5


class Stream(Component):
    """All that minibatch training remembers.

    Attributes
    ----------
    precision, shift
        The running average of one row's ``Pull``.
    seen
        How many rows have gone by, repeats included.
    updates, momentum, energy
        Adam's count of steps, and its averages of the gradient and of its square.
    """

    def __init__(self, problem: Problem) -> None:
        functions, points = np.size(problem.mean), problem.inducing.shape[0]
        self.precision = np.zeros((functions, points, points))
        self.shift = np.zeros((functions, points))
        self.seen = 0
        self.updates = 0
        self.momentum: Any = 0.0
        self.energy: Any = 0.0

    @property
    def pull(self) -> Pull:
        """That of one row."""
        return Pull(self.precision, self.shift)

    def belief(self, basis: Basis, rows: float) -> Belief:
        """The belief that so many rows would give."""
        with suppress(NotPositiveDefiniteError):
            return Belief(basis, self.pull.scaled(rows))
        if np.isfinite(self.precision).all():
            # Outliers bend a heavy-tailed likelihood upwards; their part is dropped.
            values, vectors = np.linalg.eigh(self.precision)
            kept = vectors * (values > 0)[:, None]
            self.precision = (kept * values[:, None]) @ kept.mT
            self.shift = np.einsum("cik,cjk,cj->ci", kept, kept, self.shift, optimize=True)
            with suppress(NotPositiveDefiniteError):
                return Belief(basis, self.pull.scaled(rows))
        raise NotPositiveDefiniteError(
            f"the values of {basis.bound.kernel!r} are too large beside the noise; scale X"
        )

    def step(
        self,
        basis: Basis,
        batch: Problem,
        rows: float,
        least: float = 0.0,
        by_inputs: Array | None = None,
    ) -> Review:
        """Learn from a minibatch of so many rows. A ``least`` step length asks for gradients."""
        belief, size = self.belief(basis, rows), batch.count
        early = self.seen < WARM_UP * size
        review = belief.review(
            batch, rows / size, slopes=least > 0 and not early, at_mean=early, by_inputs=by_inputs
        )
        self.seen += size
        length = size / self.seen
        if type(batch.likelihood) is not Gaussian or least:
            # Early steps were taken from poor beliefs, so they get less than an even share.
            length = max(2 * length / (1 + length), least)
        mixed = belief.pull.mixed((1 - length) / rows, review.target, length / rows)
        self.precision, self.shift = mixed
        return review


@dataclass(eq=False, repr=False)
class Stochastic(Sparse):
    """Sparse variational inference that sees a minibatch at a time, for any likelihood.

    A fit ends with natural-gradient steps on all the rows, which remove the minibatches' noise.

    Parameters
    ----------
    learning_rate
        The first step of Adam, which learns the hyperparameters.
    epochs
        Passes over the rows for that. It takes at least 64 steps, and at most ``max_iter``.
    max_passes
        The most steps on all the rows.
    """

    batch_size: int = 1024
    learning_rate: float = 0.1
    epochs: float = 0.5
    max_passes: int = 300

    def suits(self, likelihood: Likelihood) -> bool:
        return True

    def batch_rows(self, problem: Problem) -> int:
        """The size of a minibatch."""
        return min(checks.integer("batch_size", self.batch_size, at_least=1), problem.count)

    def infer(self, problem: Problem, start: Any = None) -> Approximation:
        stream, count = start or Stream(problem), problem.count
        with single_threaded_blas():
            basis = basis_of(problem)
            if not stream.seen and type(problem.likelihood) is not Gaussian:
                # Evenly spaced rows are as good as random ones, even in sorted data.
                stride = count // self.batch_rows(problem)
                for step in range(FIRST_STEPS):
                    stream.step(basis, problem.select(slice(step % stride, None, stride)), count)
            passes = checks.integer("max_passes", self.max_passes, at_least=1)
            belief = stream.belief(basis, count)
            belief, _, status, history = climb(belief, problem, negligible_gain(problem), passes)
        stream.precision, stream.shift = belief.pull.scaled(1 / count)
        stream.seen = count
        return result_of(belief, problem, stream, np.array(history), status)

    def absorb(
        self, problem: Problem, stream: Stream, batches: Iterable[Array], total_rows: int
    ) -> Approximation:
        """Take a step for each minibatch. The bound is estimated from the problem's rows."""
        with single_threaded_blas():
            basis = basis_of(problem)
            for rows in batches:
                stream.step(basis, problem.take(rows), total_rows)
            belief = stream.belief(basis, total_rows)
            sample = problem.take(slice(0, None, len(problem) // self.batch_rows(problem)))
            bound = belief.review(sample, total_rows / len(sample)).bound
        return result_of(belief, problem, stream, np.array([bound]))


def basis_of(problem: Problem) -> Basis:
    """The basis of a problem's inducing points."""
    return Basis.of(problem.kernel, problem.inducing, problem.jitter, JITTER)


def result_of(
    belief: Belief, problem: Problem, stream: Stream, bounds: Array, status: str = Status.OPTIMAL
) -> Approximation:
    """The result for a belief whose bound is the last of ``bounds``."""

    def gradients() -> Any:
        return belief.review(problem, slopes=True).slopes

    details = (status, len(bounds), belief.basis.jitter, stream, bounds)
    return Approximation(float(bounds[-1]), gradients, lambda: belief.posterior(problem), *details)
