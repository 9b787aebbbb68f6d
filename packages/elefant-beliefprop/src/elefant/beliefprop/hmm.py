"""Hidden Markov models, fitted by Baum-Welch (Rabiner 1989)."""

import bisect
import itertools
from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from elefant.beliefprop.chain import Chain
from elefant.beliefprop.emissions import Categorical, Emission, Gaussian, distributions, proportions
from elefant.beliefprop.errors import ImpossibleEvidenceError, record_stop
from elefant.beliefprop.tables import starts_of
from elefant.core import Model, checks
from elefant.core.checks import Array
from elefant.core.progress import progress
from elefant.core.threads import parallel_map

EMISSIONS: dict[str, type[Emission]] = {"categorical": Categorical, "gaussian": Gaussian}
# Sequences go to threads in batches of about this many steps, whose tables stay in cache.
BATCH_STEPS = 16_384
Batch = tuple[Array, Array]


@dataclass(eq=False, repr=False)
class HMM(Model):
    """A hidden Markov model. None, NaN and masked observations are missing.

    Parameters
    ----------
    emission
        "categorical" for symbols, or "gaussian" for steps of independent normal features.
    tol
        Fitting stops once the log likelihood gains less than this for each step of the data; with
        0, never before ``max_iter``.
    n_init
        Fit from this many random starts, and keep the best.
    missing
        A further value that marks a missing observation, such as -1.
    warm_start
        Go on from the present parameters.

    Attributes
    ----------
    start_, transition_
        ``transition_[i, j]`` is the probability that state j follows state i.
    emission_, symbols_
        Categorical: ``emission_[i, m]`` is the probability of ``symbols_[m]`` in state i.
    means_, variances_
        Gaussian: states by features.
    log_likelihood_, history_, n_iter_, converged_, status_
        ``history_["log likelihood"]`` starts with that of the starting parameters.
    """

    takes_rows = False
    if TYPE_CHECKING:
        start_: Array = field(init=False)
        transition_: Array = field(init=False)

    n_states: int = 2
    _: KW_ONLY
    emission: str = "categorical"
    max_iter: int = 500
    tol: float = 1e-6
    n_init: int = 1
    missing: Any = None
    warm_start: bool = False
    random_state: Any = 0
    verbose: bool = False

    @classmethod
    def from_parameters(
        cls,
        start: Any,
        transition: Any,
        emission: Any = None,
        *,
        symbols: Any = None,
        means: Any = None,
        variances: Any = None,
        **settings: Any,
    ) -> Self:
        """A model with the given parameters, from which ``fit`` would go on."""
        kind = "gaussian" if emission is None else "categorical"
        model = cls(len(start), emission=kind, warm_start=True).set_params(**settings)
        own = (
            {"means_": means, "variances_": variances}
            if emission is None
            else {"emission_": emission}
        )
        for name, values in {"start_": start, "transition_": transition, **own}.items():
            setattr(model, name, checks.finite(name[:-1], checks.floats(name[:-1], values)).copy())
        if emission is not None:
            vars(model)["symbols_"] = np.array(
                range(np.shape(emission)[-1]) if symbols is None else symbols
            )
        model._chain()
        return model

    def fit(self, sequences: Any, y: None = None) -> Self:
        """Learn from a list of sequences, or from one."""
        k = checks.integer("n_states", self.n_states, at_least=1)
        warm = self.warm_start and hasattr(self, "start_")
        rng, fits = checks.random_generator(self.random_state), []
        sequences = list(sequences) if isinstance(sequences, Iterator) else sequences
        for _ in range(1 if warm else checks.integer("n_init", self.n_init, at_least=1)):
            # A trial of its own, so that a failure leaves this model as it was.
            trial = object.__new__(type(self))
            vars(trial).update(vars(self) if warm else self.get_params(deep=False))
            emission = trial._emission()
            steps, lengths = _gather(emission, sequences)
            if not warm:
                trial.start_ = np.full(k, 1 / k)
                trial.transition_ = 0.5 * np.eye(k) + 0.5 * rng.dirichlet(np.full(k, 4.0), k)
                emission.initialise(steps, k, rng)
            trial._baum_welch(emission, _batches(emission.encode(steps), lengths))
            fits.append(trial)
        vars(self).clear()
        vars(self).update(vars(max(fits, key=lambda fit: fit.log_likelihood_)))
        record_stop(self, self.converged_, "raise max_iter")
        return self

    def score(self, sequences: Any, y: None = None) -> float:
        """The total log likelihood of a list of sequences, or of one."""
        chain, emission = self._chain(), self._emission()
        steps, lengths = _gather(emission, sequences)
        batches = _batches(emission.encode(steps), lengths)

        def total(batch: Batch) -> float:
            arguments, shift = _emitted(emission, batch)
            return chain.log_likelihood(*arguments) + shift

        return float(sum(parallel_map(total, batches)))

    def predict(self, sequence: Any) -> Array:
        """The most probable path of states."""
        chain, emission = self._chain(), self._emission()
        return chain.best_path(*emission.log_table(_one(emission, sequence)))

    def predict_proba(self, sequence: Any) -> Array:
        """The probability of each state at each step, given the whole sequence."""
        chain, emission = self._chain(), self._emission()
        data = _one(emission, sequence)
        table, rows, _ = emission.table(data)
        return chain.posteriors(table, rows, lambda: emission.log_table(data)[0])

    def sample(self, length: int, random_state: Any = None) -> tuple[Array, Array]:
        """A drawn sequence, and its states."""
        chain = self._chain()
        rng = checks.random_generator(random_state)
        sums = np.vstack([chain.transition, chain.start]).cumsum(1)
        rows, states = (sums / sums[:, -1:]).tolist(), [-1]
        for uniform in rng.random(checks.integer("length", length, at_least=1)).tolist():
            states.append(bisect.bisect_right(rows[states[-1]], uniform))
        path = np.array(states[1:])
        return self._emission().draw(path, rng), path

    def _emission(self) -> Emission:
        return EMISSIONS[checks.choice("emission", self.emission, EMISSIONS)](self)

    def _chain(self) -> Chain:
        if not all(hasattr(self, name) for name in ("start_", self._emission().attributes[0])):
            raise ValueError("this HMM is not fitted yet; call fit, or use HMM.from_parameters")
        k = checks.integer("n_states", self.n_states, at_least=1)
        start = distributions("start_", self.start_, (k,))
        return Chain(start, distributions("transition_", self.transition_, (k, k)))

    def _baum_welch(self, emission: Emission, batches: list[Batch]) -> None:
        max_iter = checks.integer("max_iter", self.max_iter, at_least=1)
        enough = checks.number("tol", self.tol, at_least=0) * sum(len(data) for data, _ in batches)
        history: list[float] = []
        chain = self._chain()

        def expect(batch: Batch) -> tuple[Any, ...]:
            arguments, shift = _emitted(emission, batch)
            found = chain.smooth(*arguments)
            statistics = emission.statistics(batch[0], found.occupancy)
            return found.log_likelihood + shift, found.first, found.pairs, statistics

        with progress(self.verbose, "Baum-Welch", max_iter) as advance:
            while True:
                parts: Any = zip(*parallel_map(expect, batches), strict=True)
                log_likelihood, first, pairs, statistics = (sum(own[1:], own[0]) for own in parts)
                if not log_likelihood > -np.inf:
                    raise ImpossibleEvidenceError("a sequence is impossible under the start")
                history.append(float(log_likelihood))
                self.converged_ = len(history) > 1 and abs(history[-1] - history[-2]) < enough
                if self.converged_ or len(history) > max_iter:
                    break
                self.start_ = proportions(first, chain.start)
                self.transition_ = proportions(pairs, chain.transition)
                chain = Chain(self.start_, self.transition_)
                emission.update(statistics)
                advance(log_likelihood=history[-1])
        self.history_ = {"log likelihood": np.array(history)}
        self.log_likelihood_, self.n_iter_ = history[-1], len(history) - 1


def _emitted(emission: Emission, batch: Batch) -> tuple[tuple[Any, ...], float]:
    """The arguments of ``Chain.smooth``, and the logarithm that was taken out of the table."""
    data, starts = batch
    table, rows, shifts = emission.table(data)
    arguments = table, rows, starts, lambda: emission.log_table(data)[0] - shifts[:, None]
    return arguments, shifts.sum()


def _as_array(sequence: Any) -> Array:
    if np.ma.isMaskedArray(sequence):
        return np.where(np.ma.getmaskarray(sequence), None, sequence.data)  # type: ignore[call-overload,no-any-return]
    array = np.asarray(list(sequence) if isinstance(sequence, str) else sequence)
    # NumPy would turn a NaN or a number among strings into a string.
    return (
        np.array(sequence, object)
        if array.dtype.kind == "U" and isinstance(sequence, list)
        else array
    )


def _gather(emission: Emission, given: Any) -> tuple[Array, list[int]]:
    """All steps, and each sequence's length."""
    if hasattr(given, "shape"):
        array = np.asarray(given)
        ragged = array.size and np.ndim(array.flat[0])
        one = emission.is_one_sequence(array) and not ragged
    else:
        given = given if isinstance(given, str) else list(given)
        one = len(given) > 0 and np.ndim(given[0]) == 0
    sequences = [own for own in map(_as_array, [given] if one else given) if own.size]
    if not sequences:
        raise ValueError("sequences holds no observation")
    return emission.join(sequences), [len(sequence) for sequence in sequences]


def _one(emission: Emission, sequence: Any) -> Array:
    array = _as_array(sequence)
    if not array.ndim or not array.size:
        raise ValueError("sequence holds no observation")
    return emission.encode(emission.join([array]))


def _batches(data: Array, lengths: list[int]) -> list[Batch]:
    starts = starts_of(lengths)
    if len(data) <= BATCH_STEPS:
        return [(data, starts)]
    cuts = [*np.unique(starts[:-1] // BATCH_STEPS, return_index=True)[1], len(lengths)]
    return [
        (data[starts[a] : starts[b]], starts[a : b + 1] - starts[a])
        for a, b in itertools.pairwise(cuts)
    ]
