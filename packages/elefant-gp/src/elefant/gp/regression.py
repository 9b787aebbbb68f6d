"""Gaussian-process regression."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np

from elefant.core import Kernel, checks
from elefant.core.checks import Array
from elefant.core.data import Data
from elefant.core.estimator import RegressorMixin
from elefant.core.ranks import ALONE, Ranks
from elefant.core.sameness import require_same
from elefant.gp.inference.exact import Exact
from elefant.gp.likelihoods.noise import Gaussian, Noise
from elefant.gp.posteriors.dense import DensePosterior
from elefant.gp.problem import Problem
from elefant.gp.process import GaussianProcess, Targets, mean_of, variance_of

# The share of the targets' variance at which the noise starts.
FIRST_NOISE = 0.1


@dataclass(eq=False, repr=False)
class GPRegressor(RegressorMixin, GaussianProcess):
    """y = f(x) + noise, with f drawn from a Gaussian process. Everything is in y's own units.

    Parameters
    ----------
    kernel
        A name, whose widths and variance then come from the data, or a ``Kernel``, whose factor
        is the signal variance.
    noise
        The noise variance (for Student's t, the squared scale): None to take it from the data, a
        number, or a known value for each training row.
    mean
        ``"zero"``, ``"constant"`` (learnt), a fixed number, or ``"auto"``: constant if
        ``normalize_y``, and otherwise zero.
    inference
        A name or an ``Inference``. ``"auto"`` is dense while that is affordable, and sparse beyond
        that or if ``inducing`` is given.
    inducing
        For a sparse method, the inducing points or how many to choose.
    optimize
        Whether to learn the hyperparameters, by the method's own marginal likelihood.
    optimize_inducing
        Whether that includes the inducing points. ``"auto"`` moves them if ``inducing`` is given.
    max_iter, tol, line_search
        The search's limit on iterations, the gradient at which it stops, and its line search.
    normalize_y
        Whether values that are not given start from y's mean and variance, or from 0 and 1.
    ard
        Whether the widths of a kernel given by name are learnt separately, or by one factor.
        ``"auto"`` separates them if that gains more than their prior charges.
    n_restarts
        Further searches from random starts.
    bounds, fixed
        A dict from hyperparameters' names to (lower, upper), and a list of those to keep.
    jitter
        What to add to the kernel matrix's diagonal. It rises if it must; see ``jitter_``.
    comm
        An mpi4py communicator. Each rank then fits its own rows, and all get the model of all.
    """

    own_parameters = (*GaussianProcess.own_parameters, "noise")

    _: KW_ONLY
    noise: Any = None
    normalize_y: bool = True

    def fit(self, X: object, y: object, noise: Any = None, *, comm: Any = None) -> Self:
        """Fit one target, or each column of ``y``. ``noise`` and ``comm`` replace the model's."""
        with self._together(comm) as ranks:
            rows = self._training_rows(X, ranks)
            values = self._shard_targets(y, rows.shape[0], ranks)
            noise = self.noise if noise is None else noise
            if ranks.size > 1:
                require_same(ranks, {"noise": "one for each row" if np.ndim(noise) else noise})
            if values.ndim == 2 and not values.shape[1]:
                raise ValueError(f"y has shape {values.shape}, but needs at least one target")
            if values.ndim == 2 and not self._shares_covariance(values, noise, ranks):
                self._fit_separately(rows, values.T, noise=noise, comm=ranks)
                return self
            self._fit_process(rows, self._targets(values, noise, ranks))
            if self.inference_ == "exact":
                self._observed = ranks.stack(values).copy()
        return self

    @property
    def partial_fit(self) -> Callable[..., Self]:
        """``partial_fit(X, y, noise=None, *, total_rows=None)`` learns from more rows.

        With ``inference="stochastic"`` this is one pass of minibatch steps, and ``total_rows`` is
        the size of the whole data set: by default, the rows seen so far. Otherwise the first call
        is ``fit``, and later ones add rows to an exact fit in O(n²) each, keeping its
        hyperparameters.
        """
        if not (self._streams() or hasattr(self, "stream_") or self._may_be_exact()):
            raise AttributeError("partial_fit needs inference='exact' or 'stochastic'")
        return self._partial_fit

    def _partial_fit(
        self, X: object, y: object, noise: object = None, *, total_rows: int | None = None
    ) -> Self:
        self._require_one_process()
        fitted = self.__sklearn_is_fitted__()
        streams = hasattr(self, "stream_") or self._streams()
        if not (fitted or streams):
            return self.fit(X, y, noise)
        rows = self._rows(X) if fitted else self._training_rows(X)
        values = self._check_targets(y, rows.shape[0], several=True)
        if fitted and values.shape[1:] != np.shape(self.mean_):
            expected = (len(values), *np.shape(self.mean_))
            raise ValueError(f"y has shape {values.shape}, but the fitted targets need {expected}")
        if hasattr(self, "estimators_") or (values.ndim == 2 and streams):
            models = getattr(self, "estimators_", None) or [self._twin() for _ in values.T]
            for model, column in zip(models, values.T, strict=True):
                model.partial_fit(rows, column, noise, total_rows=total_rows)
            self._gather(models)
        elif streams:
            targets = self._targets(values, self.noise if noise is None else noise)
            self._fit_chunk(rows, targets, total_rows)
        else:
            self._add_rows(rows, values, noise)
        return self

    def predict(
        self, X: object, return_std: bool = False, return_cov: bool = False, *, noise: object = None
    ) -> Any:
        """The mean of y, and if asked its deviation or covariance, which include the noise.

        ``noise`` is that of these rows, if it is not the model's. A model that was given a value
        for each training row uses their mean.
        """
        rows = self._rows(X)
        if return_std and return_cov:
            raise ValueError("ask for return_std or for return_cov, not both")
        if not (return_std or return_cov):
            return self._each(lambda model: model._means(rows))
        return self._each(lambda model: model._predictive(rows, return_cov, noise))

    def log_density(self, X: object, y: object, *, noise: object = None) -> Array:
        """The predictive log density of each target."""
        rows = self._rows(X)
        values = self._check_targets(y, rows.shape[0], several=True)
        shape = (len(values), *np.shape(self.mean_))
        if values.shape != shape:
            raise ValueError(f"y has shape {values.shape}, but the predictions have {shape}")
        if not hasattr(self, "estimators_"):
            return self._log_density(rows, values, noise)
        pairs = zip(self.estimators_, values.T, strict=True)
        return np.column_stack([model._log_density(rows, own, noise) for model, own in pairs])

    def predict_loo(self) -> tuple[Array, Array]:
        """Each training target's mean and deviation given all the others, for an exact fit."""
        self._require_fitted()

        def left_out(model: Self) -> tuple[Array, Array]:
            posterior = model._exact_posterior("predict_loo")
            variances = (np.ones_like(posterior.weights).T / posterior.precisions()).T
            return model._observed - posterior.weights * variances, np.sqrt(variances)

        result: tuple[Array, Array] = self._each(left_out)
        return result

    @property
    def noise_(self) -> Any:
        """The fitted ``noise``."""
        self._require_fitted()
        return self._each(lambda model: model.likelihood_.noise)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _baseline(self, problem: Problem) -> float:
        variance = variance_of(problem.y, problem.ranks)
        return -problem.count * float(np.log(2 * np.pi * variance + 1e-300) + 1) / 2

    def _targets(self, y: Array, noise: object, ranks: Ranks = ALONE) -> Targets:
        likelihood = self._resolve_likelihood("regression")
        centre = (
            np.array([mean_of(own, ranks) for own in y.T]) if y.ndim == 2 else mean_of(y, ranks)
        )
        mean, learns = self._resolve_mean("constant" if self.normalize_y else "zero", centre)
        with np.errstate(over="ignore"):
            signal, spread = mean_of((y - mean) ** 2, ranks), variance_of(y, ranks)
        if not signal < 1e200 or 0 < spread < 1e-200:
            raise ValueError(f"y has the variance {spread:.3g}, which is out of range; rescale it")
        signal = (signal or 1.0) if self.normalize_y else 1.0
        if isinstance(likelihood, Noise):
            given = likelihood.noise if noise is None else noise
            usual = FIRST_NOISE * ((spread or signal) if self.normalize_y else 1.0)
            checked = usual if given is None else _checked_noise(given, len(y))
            if not np.all(checked) and self._needs_noise(likelihood):
                raise ValueError("noise must be above 0, except for exact Gaussian regression")
            likelihood = likelihood.with_noise(checked)
        elif noise is not None:
            raise ValueError(f"likelihood={self.likelihood!r} has no use for noise={noise!r}")
        return Targets(y, likelihood, mean, learns, signal, ranks)

    def _needs_noise(self, likelihood: Noise) -> bool:
        return not (self._may_be_exact() and type(likelihood) is Gaussian)

    def _may_be_exact(self) -> bool:
        name = getattr(self.inference, "name", self.inference)
        return type(name) is Exact or (isinstance(name, str) and name in {"auto", "exact"})

    def _shares_covariance(self, y: Array, noise: object, ranks: Ranks) -> bool:
        """Whether nothing about the covariance depends on the target, so one factor serves all."""
        given = isinstance(self.kernel, Kernel) and noise is not None
        if self.optimize or not (given or not self.normalize_y):
            return False
        return type(self._resolve_inference(self._targets(y[:, 0], noise, ranks))) is Exact

    def _likelihood_of(self, count: int, noise: object) -> Any:
        """The likelihood of new rows."""
        fitted = self.likelihood_
        if noise is not None:
            return fitted.with_noise(_checked_noise(noise, count))
        each = np.ndim(getattr(fitted, "noise", 0))
        return fitted.with_noise(float(fitted.noise.mean())) if each else fitted

    def _log_density(self, X: Data, y: Array, noise: object) -> Array:
        likelihood = self._likelihood_of(len(y), noise)

        def given(means: Array, variances: Array) -> Array:
            columns = (part.reshape(len(y), -1).T for part in (y, means, variances))
            logs = [likelihood.tilted(*column)[0] for column in zip(*columns, strict=True)]
            return np.column_stack(logs).reshape(y.shape)

        return self._log_average(X, given)

    def _means(self, X: Data) -> Array:
        if isinstance(self.likelihood_, Noise):
            return self._finite(self.posterior_.means(X))
        return self._predictive(X, False, None)[0]

    def _predictive(self, X: Data, covariance: bool, noise: object) -> tuple[Array, Array]:
        likelihood, (means, spread) = (
            self._likelihood_of(X.shape[0], noise),
            self._latent(X, covariance),
        )
        if covariance and not isinstance(likelihood, Noise):
            raise ValueError(f"return_cov needs additive noise, not likelihood={self.likelihood!r}")
        variances = np.einsum("ii...->i...", spread) if covariance else spread
        means, noisy = (part.T for part in likelihood.predictive(means.T, variances.T))
        variances[...] = noisy
        return means, spread if covariance else np.sqrt(spread)

    def _exact_posterior(self, action: str) -> DensePosterior:
        if self.inference_ != "exact" or not isinstance(self.posterior_, DensePosterior):
            raise ValueError(f"{action} needs inference='exact', not {self.inference_!r}")
        return self.posterior_

    def _add_rows(self, X: Data, y: Array, noise: object) -> None:
        old, fitted = self._exact_posterior("adding rows"), self.likelihood_
        added = np.broadcast_to(self._likelihood_of(len(y), noise).noise, len(y))
        self.posterior_, density, jitter = old.extended(X, y, added + self.jitter_)
        if noise is not None or np.ndim(fitted.noise):
            before = np.broadcast_to(fitted.noise, len(self._observed))
            self.likelihood_ = fitted.with_noise(np.concatenate([before, added]))
        self._observed = np.concatenate([self._observed, y])
        self.log_marginal_likelihood_ += density
        self.jitter_ += jitter


def _checked_noise(noise: object, count: int) -> Any:
    values = checks.floats("noise", noise)
    if values.ndim == 0:
        return checks.number("noise", values.item(), at_least=0)
    values = checks.vector("noise", values, count)
    if values.min(initial=0) < 0:
        raise ValueError(f"noise is negative at position {values.argmin()}: {values.min()}")
    return values.copy()
