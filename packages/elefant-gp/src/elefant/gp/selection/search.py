"""The whole hyperparameter search: where it starts, and the order in which things are learnt.

Large data sets take their start from a sample of the rows. Widths that came from the data are
first scanned and learnt together, and then separately if the evidence supports that.
"""

import copy
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from elefant.core.checks import Array
from elefant.gp.inference.stochastic import Stochastic, Stream
from elefant.gp.problem import Problem
from elefant.gp.selection.adam import follow, schedule
from elefant.gp.selection.ascent import Ascent, Coordinates, Summit

# Up to this many rows are searched directly.
DIRECT_ROWS = 1000
FEWEST_PILOT_ROWS = 400
# A sample that beats a model without a kernel by fewer nats than this has found nothing.
LEAST_EVIDENCE = 5.0
# How far the first sample, and a larger one, may move the logarithm of a width. The full data
# might need a feature that a sample drops, and its gradient vanishes with it.
PILOT_REACH, LATER_REACH = 7.0, 1.0
SHRINKINGS = (1.0, 0.25, 4.0, 16.0, 64.0)
QUIET = 3e-3
# Further starts, as a shrinking and a factor on the noise. Without them, very noisy rows are best
# explained by the narrowest kernel, which acts as noise and has no gradient to leave by.
LOUD = ((1.0, 5.0), (0.25, 5.0), (0.06, 9.0))
MOST_SEPARATE_WIDTHS = 128
# With this many rows for each, widths are separated without a test.
PLENTY = 50
# What each further width must gain, in nats, beyond what its prior charges.
WIDTH_PRICE = 0.25
RESTART_REACH = 3.0
# A method goes on from its stand-in's result if it gains this many nats there. With more rows than
# this, the few nats that are at stake hardly move the hyperparameters.
LEAST_DIFFERENCE, REFINED_ROWS = 0.2, 200


@dataclass
class Search:
    """A search, with what the model knows about its start.

    Attributes
    ----------
    widths
        The change in the vector that halves every width taken from the data, over log 2.
    rescaling
        The change that gives the kernel the data's variance.
    ard
        Whether those widths are learnt separately: True, False or ``"auto"``.
    baseline
        The log likelihood of a problem's targets under a model that ignores X.
    place
        Gives a problem the inducing points that suit its kernel, if they are to be chosen.
    """

    ascent: Ascent
    widths: Array
    rescaling: Array
    ard: Any
    restarts: int
    random: np.random.Generator
    baseline: Callable[[Problem], float]
    place: Callable[[Problem], Problem]

    def run(self, problem: Problem) -> Summit:
        """The best point found. If the noise has a prior, it also allows for overfitting."""
        return self._widened(self._best(problem))

    def _best(self, problem: Problem) -> Summit:
        first = self.ascent.space.shifted(replace(problem, final=False, moves_inducing=False), 0)
        if self.ascent.max_iter == 0:
            return Summit(self.place(first), -np.inf)
        if (stand_in := self.ascent.inference.stand_in(problem)) is not self.ascent.inference:
            rough = replace(self, ascent=replace(self.ascent, inference=stand_in))._best(problem)
            return self._refined(rough)
        if isinstance(self.ascent.inference, Stochastic):
            guess = self.first_guess(first, problem.moves_inducing)
            batches = schedule(self.ascent.inference, problem, self.ascent.max_iter, self.random)
            return self.follow(Summit(guess, -np.inf), batches, problem.count)
        best, separate = self._staged(first)
        tied = None if separate else self._tied
        for _ in range(self.restarts):
            change = self.random.uniform(-RESTART_REACH, RESTART_REACH, len(self.widths))
            change[self.ascent.space.named("mean")] = 0
            change[self._tied] = change[self._tied][:1]
            start = self.ascent.visit(self.place(self.ascent.space.shifted(first, change)))
            if np.isfinite(start.value):
                best = max(best, self.ascent.climb(start, tied), key=_value)
        if problem.moves_inducing:
            moving = replace(best, problem=replace(best.problem, moves_inducing=True))
            best = self.ascent.climb(moving, tied)
        return best

    def first_guess(self, problem: Problem, moves_inducing: bool) -> Problem:
        """Where minibatch steps start: at what a dense method makes of a few rows."""
        several = problem.likelihood.task == "multiclass"
        sampler = replace(self, ard=False) if several else self
        problem = replace(problem, final=False, moves_inducing=False)
        piloted = sampler.pilot(problem, min(problem.count, FEWEST_PILOT_ROWS))
        start = problem if piloted is None else piloted[0]
        return replace(self.place(start), moves_inducing=moves_inducing)

    def follow(self, start: Summit, batches: Iterable[tuple[Array, float]], rows: float) -> Summit:
        """Minibatch steps, for data that have so many rows in all."""
        separate = rows >= PLENTY * self._tied.sum() if self.ard == "auto" else self.ard
        return follow(self.ascent, start, None if separate else self._tied, batches, rows)

    @property
    def _tied(self) -> Array:
        return np.asarray((self.widths != 0) & self.ascent.space.free)

    def pilot(self, problem: Problem, rows: int) -> tuple[Problem, bool] | None:
        """The problem with what a sample of it gave, and whether that had separate widths."""
        sample = problem.select(np.sort(self.random.choice(problem.count, rows, replace=False)))
        ascent = replace(self.ascent, tol=max(self.ascent.tol, 0.05))
        if rows <= DIRECT_ROWS:
            ascent.inference, sample = ascent.inference.pilot(problem.likelihood), sample.gather()
        summit, separate = replace(self, ascent=ascent)._staged(sample, is_pilot=True)
        if summit.value < self.baseline(sample) + LEAST_EVIDENCE:
            return None
        return problem.with_parameters_of(summit.problem), separate

    def _widened(self, summit: Summit) -> Summit:
        """Raise the signal and noise variances alike, which leaves a Gaussian fit's mean as it is.

        As in Akaike's final prediction error, p hyperparameters lower the squared error on the n
        training rows by a share of about p / n, and raise that on new rows by as much.
        """
        space, noise = self.ascent.space, self.ascent.prior.noise
        # Minibatch steps end with a belief that holds only for their own hyperparameters.
        if isinstance(summit.state, Stream) or not (noise.any() and summit.history):
            return summit
        learnt = Coordinates(space, summit.problem, summit.tied).count
        change = 2 * min(learnt / summit.problem.count, 1) * (noise | space.named("kernel__factor"))
        return replace(summit, problem=space.shifted(summit.problem, change))

    def _refined(self, rough: Summit) -> Summit:
        """Go on from a stand-in's result, if the method itself sees the data differently."""
        if rough.problem.count > REFINED_ROWS or rough.problem.likelihood.task == "multiclass":
            return rough
        own = self.ascent.visit(rough.problem, rough.state)
        if own.value < rough.value + LEAST_DIFFERENCE:
            return rough
        return self.ascent.climb(replace(own, history=rough.history), rough.tied)

    def _staged(self, problem: Problem, *, is_pilot: bool = False) -> tuple[Summit, bool]:
        ascent, count = self.ascent, int(self._tied.sum())
        sparse = ascent.inference.sparse
        place = self.place if sparse else lambda problem: problem
        piloted = None
        if problem.count > DIRECT_ROWS and ascent.space.free.any():
            rows = max(problem.count // (8 if sparse else 4), FEWEST_PILOT_ROWS)
            piloted = self.pilot(problem, rows)
        few = count <= MOST_SEPARATE_WIDTHS
        if piloted is not None:
            plenty = self.ard == "auto" and few and problem.count >= PLENTY * count
            separate = piloted[1] or plenty
            start = Summit(place(piloted[0]), -np.inf)
            ascent = self._restrained(start.problem, LATER_REACH) if is_pilot else ascent
            return ascent.climb(start, None if separate else self._tied), separate
        starts = self._starts(place(problem))
        if is_pilot and not count:
            ascent = self._restrained(problem, PILOT_REACH)
        best = max((ascent.climb(start, self._tied) for start in starts), key=_value)
        if sparse and (moved := ascent.visit(place(best.problem))).value > best.value:
            best = ascent.climb(replace(moved, history=best.history), self._tied)
        affordable = few and 2 * count <= problem.count
        if count < 2 or not (affordable if self.ard == "auto" else self.ard):
            return best, False
        needed = best.value + WIDTH_PRICE * (count - 1) if self.ard == "auto" else -np.inf
        # One width finds nothing if most features are useless, and ends where all slopes vanish.
        found = best.value > self.baseline(problem) + LEAST_EVIDENCE
        start = best if found else Summit(place(problem), -np.inf)
        ascent = self._restrained(start.problem, PILOT_REACH) if is_pilot else ascent
        freed = ascent.climb(start, needed=needed)
        return (freed, True) if freed.value > needed else (best, False)

    def _starts(self, problem: Problem) -> list[Summit]:
        """The best of a few widths; and with little noise, lest detail be taken for noise."""
        ascent, space = self.ascent, self.ascent.space
        changes = [np.zeros(len(self.widths))]
        if self._tied.any():
            changes = [np.log(factor) * self.widths for factor in SHRINKINGS]
        elif abs(self.rescaling).max() > np.log(100):
            changes.append(self.rescaling)
        if len(changes) == 1:
            return [Summit(problem, -np.inf)]
        noise = space.named("likelihood__noise") & space.free
        groups = [changes]
        if self._tied.any() and noise.any():
            loud = [np.log(factor) * self.widths + np.log(level) * noise for factor, level in LOUD]
            groups = [changes + loud, [change + np.log(QUIET) * noise for change in changes]]
        return [
            max((ascent.visit(space.shifted(problem, c)) for c in group), key=_value)
            for group in groups
        ]

    def _restrained(self, problem: Problem, reach: float) -> Ascent:
        """The ascent, with the kernel's shape held near this problem's."""
        space = copy.copy(self.ascent.space)
        shaping = np.array([name.startswith("kernel") for name in space.names]) & ~space.named(
            "factor"
        )
        values, room = space.pack(problem), np.where(shaping & ~space.signed, reach, np.inf)
        space.lower, space.upper = (
            np.maximum(space.lower, values - room),
            np.minimum(space.upper, values + room),
        )
        return replace(self.ascent, space=space)


def _value(summit: Summit) -> float:
    return summit.value
