"""The estimator."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, replace
from itertools import chain, count, islice
from typing import Any, Self

import numpy as np

from elefant.core import Named, Status, checks
from elefant.core.checks import Array
from elefant.core.data import as_dense
from elefant.core.estimator import Estimator, RegressorMixin
from elefant.core.kernel import resolve_kernel
from elefant.core.memory import require_memory
from elefant.core.progress import progress
from elefant.core.threads import parallel_map, single_threaded_blas, spans
from elefant.gp.deep.start import starting_layers
from elefant.gp.deep.training import draws_for, forward, train
from elefant.gp.inference.sparse import Variational
from elefant.gp.likelihoods.noise import Gaussian
from elefant.gp.likelihoods.softmax import normal_draws, normalise
from elefant.gp.problem import Problem
from elefant.gp.selection.adam import minibatches
from elefant.kernels.spread import measure_spread

# The last layer is finally fitted to at least this many paths, repeating rows if need be.
FINAL_PATHS = 4000
# The bound has levelled off if the last quarter of the steps is on average less than this above
# the quarter before, in nats a row.
LEVEL_GAIN = 0.25
# Paths in one block of predictions.
BLOCK_PATHS = 2048


@dataclass(eq=False, repr=False)
class DeepGPRegressor(RegressorMixin, Estimator):
    """y = f(h(x)) + noise, where f and each layer of h are drawn from Gaussian processes.

    The hidden layers warp the inputs, which suits steps and functions of uneven smoothness.

    Parameters
    ----------
    kernel
        Each layer learns its own copy. A name takes its widths from the data.
    n_layers
        The hidden layers and the last one, together.
    width
        The most functions in a hidden layer. Each moves the rows along one direction.
    inducing
        How many inducing points each layer has, or where they start.
    max_iter, batch_size, learning_rate
        The number of steps, the rows in each, and Adam's first step in a logarithm.
    n_samples
        The fixed quasi-random paths behind each prediction, rounded up to a power of 2.
    """

    kernel: Any = "gauss"
    _: KW_ONLY
    n_layers: int = 2
    width: int = 3
    inducing: Any = 128
    max_iter: int = 500
    batch_size: int = 512
    learning_rate: float = 0.05
    n_samples: int = 32
    random_state: Any = 0
    verbose: bool = False

    def fit(self, X: object, y: object) -> Self:
        """Fit one target."""
        if resolve_kernel(self.kernel).takes == "objects":
            raise ValueError(f"kernel={self.kernel!r} must take vectors, which the layers move")
        rows = as_dense(self._begin_fit(X))
        targets = self._check_targets(y, len(rows))
        hidden = checks.integer("n_layers", self.n_layers, at_least=2, at_most=100) - 1
        width = checks.integer("width", self.width, at_least=1, at_most=200)
        steps = checks.integer("max_iter", self.max_iter, at_least=1)
        self._path_count()
        random, history = checks.random_generator(self.random_state), []
        batches = self._batches(len(rows), steps, random)
        self._learn_columns(rows)
        with single_threaded_blas(), progress(self.verbose, type(self).__name__, steps) as report:
            learners, last = starting_layers(
                self.kernel, self._inputs(rows), targets, (hidden, width), self.inducing, random
            )
            require_memory(
                64 * hidden * learners[0].layer.roots.size,
                "the hidden layers",
                "take fewer inducing points",
            )
            for bound in train(learners, last, batches, random):
                history.append(bound)
                report(1, bound=bound)
            self._finish([learner.layer for learner in learners], last.problem, random)
        self.n_iter_, self.history_ = steps, {"log marginal likelihood": np.array(history)}
        quarter = steps // 4
        gain = sum(history[steps - quarter :]) - sum(history[steps - 2 * quarter : steps - quarter])
        level = gain < LEVEL_GAIN * quarter * len(rows)
        self._record_stop(
            Status.OPTIMAL if level else Status.ITERATION_LIMIT, steps, "raise max_iter"
        )
        return self

    def predict(self, X: object, return_std: bool = False) -> Any:
        """The mean of y, and if asked its deviation, which includes the noise."""
        mean, variance = self._moments(X, uncertainty=return_std)
        return (mean, np.sqrt(variance + self.noise_)) if return_std else mean

    def predict_latent(self, X: object) -> tuple[Array, Array]:
        """The mean and variance of f at each row."""
        return self._moments(X, uncertainty=True)

    def predict_components(self, X: object) -> tuple[Array, Array]:
        """The mean and variance of f on each path, which is a column. f is their even mixture."""
        means, variances = self._paths(X, uncertainty=True)
        return means, variances

    def log_density(self, X: object, y: object) -> Array:
        """The predictive log density of each target, under that mixture."""
        means, variances = self.predict_components(X)
        targets = np.repeat(self._check_targets(y, len(means)), means.shape[1])
        logs = Gaussian(self.noise_).tilted(targets, means.ravel(), variances.ravel())[0]
        return np.asarray(normalise(logs.reshape(means.shape))[0] - np.log(means.shape[1]))

    def _path_count(self) -> int:
        return checks.integer("n_samples", self.n_samples, at_least=1, at_most=2**16)

    def _batches(
        self, rows: int, steps: int, random: np.random.Generator
    ) -> Iterator[tuple[Array, float]]:
        size = checks.integer("batch_size", self.batch_size, at_least=1)
        rate = checks.number("learning_rate", self.learning_rate, above=0)
        passes = chain.from_iterable(minibatches(rows, size, random) for _ in count())
        return (
            (part, rate * min(2 * (1 - step / steps), 1))
            for step, part in enumerate(islice(passes, steps))
        )

    def _learn_columns(self, rows: Array) -> None:
        """A kernel given by name sees centred columns, and no constant one."""
        self._centre, self._columns = np.zeros(rows.shape[1]), np.arange(rows.shape[1])
        if isinstance(self.kernel, str | Named) and np.ndim(self.inducing) == 0:
            varying = np.flatnonzero(measure_spread(rows, np.ones(len(rows))).stretch)
            self._centre, self._columns = (
                rows.mean(axis=0),
                varying if len(varying) else self._columns,
            )

    def _inputs(self, rows: Array) -> Array:
        return np.ascontiguousarray((rows - self._centre)[:, self._columns])

    def _finish(self, layers: list[Any], problem: Problem, random: np.random.Generator) -> None:
        """Give the last layer its best belief for sampled paths of all the rows."""
        repeats = -(-FINAL_PATHS // len(problem))
        paths = problem.take(np.tile(np.arange(len(problem)), repeats))
        draws = draws_for(layers, len(paths), random)
        ends = parallel_map(
            lambda part: forward(layers, paths.X[part], draws[..., part]).outputs,
            spans(len(paths), BLOCK_PATHS),
        )
        # A row that comes r times has r times the noise in each, which changes only a constant.
        likelihood: Any = problem.likelihood
        noise = repeats * likelihood.noise
        found = Variational().infer(replace(paths, X=np.vstack(ends), likelihood=Gaussian(noise)))
        constant = repeats * np.log(2 * np.pi * noise) - np.log(2 * np.pi * likelihood.noise)
        hidden = sum(layer.divergence() for layer in layers)
        bound = found.log_marginal_likelihood + len(problem) * constant / 2 - hidden
        self.log_marginal_likelihood_ = checks.number("the bound", bound)
        self.layers_, self.posterior_ = layers, found.posterior()
        self.kernel_, self.noise_, self.mean_ = problem.kernel, likelihood.noise, problem.mean

    def _moments(self, X: object, *, uncertainty: bool) -> tuple[Array, Array]:
        means, variances = self._paths(X, uncertainty=uncertainty)
        return means.mean(axis=1), variances.mean(axis=1) + means.var(axis=1)

    def _paths(self, X: object, *, uncertainty: bool) -> Array:
        """The last layer's means and variances or zeros: 2 x rows x paths."""
        rows = self._inputs(as_dense(self._check_rows(X)))
        first, *later = self.layers_
        draws = normal_draws(len(self.layers_) * len(first.means), self._path_count())
        draws = draws.reshape(len(self.layers_), len(first.means), -1)
        paths = draws.shape[2]

        def block(part: slice) -> Array:
            # All paths of a row share its marginals in the first layer.
            at, own = first.marginals(rows[part]), np.tile(draws, len(rows[part]))
            each = at._replace(
                means=at.means.repeat(paths, 1), deviations=at.deviations.repeat(paths, 1)
            )
            ends = forward(
                later, first.sample(rows[part].repeat(paths, 0), each, own[0]), own[1:]
            ).outputs
            if uncertainty:
                return np.array(self.posterior_.moments(ends))
            return np.array([self.posterior_.means(ends), np.zeros(len(ends))])

        with single_threaded_blas():
            parts = parallel_map(block, spans(len(rows), max(BLOCK_PATHS // paths, 1)))
        return checks.finite("the prediction", np.hstack(parts)).reshape(2, len(rows), paths)
