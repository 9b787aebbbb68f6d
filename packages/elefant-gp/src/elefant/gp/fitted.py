"""What the regressor and the classifier share once fitted: the latent function's posterior."""

import functools
from collections.abc import Callable, Iterable
from typing import Any, Self

import numpy as np

from elefant.core import Kernel, checks
from elefant.core.checks import Array
from elefant.core.data import Data
from elefant.core.shards import ShardedEstimator
from elefant.gp.posteriors.base import Posterior


class FittedProcess(ShardedEstimator):
    """One process, or in ``estimators_`` an independent one for each target or class."""

    estimators_: list[Self]
    posterior_: Posterior
    kernel_: Any
    likelihood_: Any
    mean_: Any
    inducing_points_: Any
    inference_: str
    history_: dict[str, Array]
    n_iter_: int
    jitter_: float
    log_marginal_likelihood_: float

    def predict_latent(self, X: object, *, return_cov: bool = False) -> tuple[Array, Array]:
        """The mean and variance of f at each row, or with ``return_cov`` its covariance.

        With several targets or classes, they run along a further, last axis.
        """
        return self._latent(self._rows(X), return_cov)

    def sample_latent(self, X: object, n_samples: int = 1, random_state: Any = None) -> Array:
        """Draws of f at the rows, along the last axis. Each target or class is drawn by itself."""
        count = checks.integer("n_samples", n_samples, at_least=1)
        rows, random = self._rows(X), checks.random_generator(random_state)
        draws: Array = self._each(lambda model: model._draws(rows, count, random))
        return np.moveaxis(draws, 0, -1)

    def predict_components(self, X: object) -> tuple[Array, Array]:
        """``predict_latent`` for each Gaussian of a mixture, along a second axis."""
        rows = self._rows(X)

        def of(model: Self) -> tuple[Array, ...]:
            moments = (part.moments(rows) for _, part in model.posterior_.components())
            return tuple(model._finite(np.stack(each, 1)) for each in zip(*moments, strict=True))

        result: tuple[Array, Array] = self._each(of)
        return result

    @property
    def component_weights_(self) -> Any:
        """The weight of each of those Gaussians. Only ``"nonparametric"`` has more than one."""
        self._require_fitted()
        return self._each(lambda model: np.array([w for w, _ in model.posterior_.components()]))

    @property
    def posterior_mean_(self) -> Any:
        """The mean of f at the training rows, or for a sparse method at the inducing points."""
        self._require_fitted()
        return self._each(lambda model: model.posterior_.at_points())

    @property
    def posterior_covariance_(self) -> Any:
        """The covariance that goes with ``posterior_mean_``."""
        self._require_fitted()
        return self._each(lambda model: model.posterior_.covariance_at_points())

    def _rows(self, X: object) -> Data:
        return self._check_rows(X, keep_float32=True)

    def _fit_separately(self, X: Data, columns: Iterable[Array], **options: Any) -> None:
        self._gather([self._twin().fit(X, column, **options) for column in columns])

    def _twin(self) -> Self:
        return type(self)(**self.get_params(deep=False))

    def _gather(self, models: list[Self]) -> None:
        self.estimators_ = models
        self.kernel_ = [model.kernel_ for model in models]
        self.likelihood_ = [model.likelihood_ for model in models]
        self.mean_ = np.array([model.mean_ for model in models])
        self.log_marginal_likelihood_ = sum(model.log_marginal_likelihood_ for model in models)
        self.jitter_ = max(model.jitter_ for model in models)
        self.n_iter_ = max(model.n_iter_ for model in models)
        if hasattr(models[0], "inducing_points_"):
            self.inducing_points_ = [model.inducing_points_ for model in models]
        worst = min(models, key=lambda model: model.converged_)
        self.inference_, self.history_ = worst.inference_, worst.history_
        self.status_, self.converged_ = worst.status_, worst.converged_

    def _each(self, function: Callable[[Self], Any]) -> Any:
        """A function of one process, stacked along a last axis if there are several."""
        if not hasattr(self, "estimators_"):
            return function(self)
        results = [function(model) for model in self.estimators_]
        if isinstance(results[0], tuple):
            return tuple(np.stack(parts, axis=-1) for parts in zip(*results, strict=True))
        return np.stack(results, axis=-1)

    def _latent(self, X: Data, covariance: bool = False) -> tuple[Array, Array]:
        def of(model: Self) -> tuple[Array, Array]:
            posterior = model.posterior_
            result = (posterior.means(X), posterior.covariance(X)) if covariance else None
            means, spread = result or posterior.moments(X)
            return model._finite(means), model._finite(spread)

        moments: tuple[Array, Array] = self._each(of)
        return moments

    def _draws(self, X: Data, count: int, random: np.random.Generator) -> Array:
        """Draws of one process, along the first axis."""
        shares, parts = zip(*self.posterior_.components(), strict=True)
        draws = []
        for part, size in zip(
            parts, random.multinomial(count, np.divide(shares, sum(shares))), strict=True
        ):
            means, covariances = self._finite(part.means(X)), self._finite(part.covariance(X))
            values, vectors = np.linalg.eigh(np.moveaxis(covariances, (0, 1), (-2, -1)))
            normals = random.standard_normal((*values.shape, size))
            draws.append(
                means + (vectors @ (np.sqrt(np.maximum(values, 0))[..., None] * normals)).T
            )
        return random.permutation(np.concatenate(draws))

    def _log_average(self, X: Data, log_density: Callable[[Array, Array], Array]) -> Array:
        """Average, over one process's components, a density given the latent moments."""
        logs = [
            np.log(share) + log_density(*map(self._finite, part.moments(X)))
            for share, part in self.posterior_.components()
        ]
        return np.asarray(functools.reduce(np.logaddexp, logs))

    def _finite(self, values: Array) -> Array:
        if not np.isfinite(values).all():
            raise not_finite(self.kernel_)
        return values


def not_finite(kernel: Kernel) -> ValueError:
    return ValueError(f"the process with {kernel!r} overflows on these data; scale X and y")
