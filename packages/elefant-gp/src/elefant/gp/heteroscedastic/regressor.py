"""The estimator."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np

from elefant.core import Kernel, Named, ScaledKernel, checks
from elefant.core.checks import Array
from elefant.core.component import cached
from elefant.core.data import Data
from elefant.core.estimator import Estimator, RegressorMixin
from elefant.core.kernel import resolve_kernel
from elefant.core.progress import progress
from elefant.core.threads import parallel_map, single_threaded_blas, spans
from elefant.gp import blas, triangles
from elefant.gp.heteroscedastic.natural_form import NaturalForm
from elefant.gp.heteroscedastic.tuning import Side, tune
from elefant.gp.likelihoods.noise import Gaussian
from elefant.gp.priors.basis import Basis
from elefant.gp.regression import GPRegressor
from elefant.gp.selection.start import learnt_width, starting_kernel

# Defaults are chosen on at most this many rows.
SAMPLE_ROWS = 1000


@dataclass(eq=False, repr=False)
class HeteroscedasticGPRegressor(RegressorMixin, Estimator):
    """Learns the mean and the noise together, as mean / variance and 1 / variance.

    y is standardised first, and the regularisers apply to it in that form.

    Parameters
    ----------
    kernel, noise_kernel
        For those two functions. A name takes its widths from the data; an object is kept. On rows
        that are not vectors, the default ``noise_kernel`` stands for ``kernel``.
    regularization, noise_regularization
        λ₁ and λ₂, which divide the two kernels. None chooses by the marginal likelihood.
    rank, noise_rank
        The most columns in each kernel's incomplete Cholesky factor.
    """

    named_parameters = {"noise_kernel": "kernel"}  # noqa: RUF012

    kernel: Any = "gauss"
    noise_kernel: Any = "gauss"
    _: KW_ONLY
    regularization: float | None = None
    noise_regularization: float | None = None
    rank: int = 400
    noise_rank: int = 100
    random_state: Any = 0
    verbose: bool = False

    def fit(self, X: object, y: object) -> Self:
        """Fit one target."""
        rows = self._begin_fit(X, resolve_kernel(self.kernel).takes)
        values = self._check_targets(y, rows.shape[0])
        centre, scale = float(values.mean()), float(values.std()) or 1.0
        standard = (values - centre) / checks.number("the deviation of y", scale)
        chosen = np.sort(
            checks.random_generator(self.random_state).permutation(len(values))[:SAMPLE_ROWS]
        )
        *sides, precision = self._start(rows[chosen], standard[chosen])
        with progress(self.verbose, type(self).__name__) as report:
            signal, noise = tune(
                sides[0], sides[1], rows[chosen], standard[chosen], precision, report
            )
        factors = signal.factorise(rows), noise.factorise(rows)
        penalties = signal.penalty, noise.penalty
        form = NaturalForm(standard, factors[0].factor.T, factors[1].factor.T, penalties)
        fit = form.solve(precision)

        self.kernel_, self.noise_kernel_ = signal.kernel, noise.kernel
        self.regularization_, self.noise_regularization_ = penalties
        self.log_marginal_likelihood_ = fit.evidence - len(values) * float(np.log(scale))
        self.n_iter_, self.history_ = len(fit.history), {"objective": fit.history}
        self._centre, self._scale = centre, scale
        self._landmarks = [rows[found.pivots] for found in factors]
        self._inverses = [
            triangles.invert(np.tril(found.factor[found.pivots])) for found in factors
        ]
        self._weights = fit.weights
        self._root = triangles.clear_above(triangles.invert(fit.factor))
        self._least_precision = float(fit.natural[1].min())
        self._record_stop(fit.status, self.n_iter_, "raise the regularisers")
        return self

    def predict(self, X: object, return_std: bool = False) -> Any:
        """The mean of y, and if asked its deviation, which includes the noise at each row."""
        mean, noise, variance = self._moments(X, uncertainty=return_std)
        return (mean, np.sqrt(noise + variance)) if return_std else mean

    def predict_latent(self, X: object) -> tuple[Array, Array]:
        """The mean, and its own variance by the Laplace approximation."""
        mean, _, variance = self._moments(X, uncertainty=True)
        return mean, variance

    def predict_noise(self, X: object) -> Array:
        """The noise variance, which is positive and at most that of the noisiest training row."""
        return np.asarray(self._moments(X, uncertainty=False)[1])

    def log_density(self, X: object, y: object) -> Array:
        """The predictive log density of each target."""
        mean, noise, variance = self._moments(X, uncertainty=True)
        values = self._check_targets(y, len(mean))
        return np.asarray(Gaussian(noise).tilted(values, mean, variance)[0])

    def _start(self, X: Data, y: Array) -> tuple[Side, Side, float]:
        """Both sides and τ from a plain process, which is this model with a constant τ."""
        named = isinstance(self.kernel, str | Named)
        given = self.kernel if named else ScaledKernel(1.0, resolve_kernel(self.kernel))
        kept = [] if named else [f"kernel__{name}" for name in given.theta_names[1:]]
        plain = GPRegressor(given, mean="zero", fixed=kept, bounds={"noise": (1e-6, 2)}, tol=0.1)
        plain.fit(X, y)
        precision, scaled = 1 / plain.noise_, plain.kernel_
        signal = self._side("", self.kernel, scaled, 1 / (precision**2 * scaled.factor))
        # The default has no meaning for strings and the like.
        follows = X.ndim == 1 and self.noise_kernel == "gauss"
        noise_kernel = self.kernel if follows else self.noise_kernel
        start: Any = starting_kernel(noise_kernel, X, 1.0, learns=False).kernel
        if not isinstance(noise_kernel, str | Named):
            start = ScaledKernel(1 / (float(start.diag(X).mean()) or 1.0), start)
        noise = self._side("noise_", noise_kernel, start, 4 / (precision**2 * start.factor))
        return signal, noise, precision

    def _side(self, prefix: str, given: Any, scaled: ScaledKernel, usual_penalty: float) -> Side:
        kernel: Kernel = scaled.kernel
        name, power = learnt_width(given, scaled) or ("", 1.0)
        widths = np.array([entry == name for entry in kernel.theta_names], float) / power
        rank = checks.integer(f"{prefix}rank", getattr(self, f"{prefix}rank"), at_least=1)
        penalty = getattr(self, f"{prefix}regularization")
        if penalty is None:
            return Side(kernel, widths, usual_penalty, True, rank)
        return Side(
            kernel, widths, checks.number(f"{prefix}regularization", penalty, above=0), False, rank
        )

    def _moments(self, X: object, *, uncertainty: bool) -> Array:
        """Three rows: the mean, the noise, and the mean's variance or zeros."""
        rows, bases = self._check_rows(X), self._bases

        def of(part: slice) -> Array:
            signal, noise = (basis.project(rows[part]) for basis in bases)
            by_noise = np.vstack([noise.features, np.ones(len(noise.residual))])
            u, v = np.split(self._weights, [len(signal.features)])
            # τ is constrained only at the training rows, and may fall to 0 between or beyond them.
            tau = np.maximum(blas.product(by_noise.T, v), self._least_precision)
            mean, variance = blas.product(signal.features.T, u) / tau, np.zeros(len(tau))
            if uncertainty:
                slopes = blas.multiply(self._root, np.vstack([signal.features, by_noise * -mean]))
                variance = blas.column_squares(slopes) + signal.residual / self.regularization_
            return np.array([mean, 1 / tau, variance / tau**2])

        with single_threaded_blas():
            moments = np.hstack(parallel_map(of, spans(rows.shape[0], 512)))
        moments *= [[self._scale], [self._scale**2], [self._scale**2]]
        moments[0] += self._centre
        return checks.finite("the prediction", moments)

    @cached
    def _bases(self) -> list[Basis]:
        parts = zip(
            (self.kernel_, self.noise_kernel_), self._landmarks, self._inverses, strict=True
        )
        return [Basis(kernel.bind(points), inverse) for kernel, points, inverse in parts]
