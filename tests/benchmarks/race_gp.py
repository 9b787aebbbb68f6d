"""Dense Gaussian processes. All contestants start from the same kernel, in float64."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import workloads
from harness import Peer, Race, data_path

GPY = ("GPy", "matplotlib")
GPYTORCH = ("gpytorch",)
NOISE = 0.1


class Task(NamedTuple):
    X: Any
    y: Any
    X_test: Any
    lengthscale: Any
    variance: float


def smooth_function(rows, seed=0):
    """Eight features, of which two have no effect."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 8))
    f = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] / 2 + np.cos(X[:, 3]) + X[:, 4] / 3 + X[:, 5] / 10
    return X, f - 0.6 + 0.2 * rng.normal(size=rows)


def synthetic():
    return Task(*smooth_function(2000), smooth_function(10_000, 1)[0], np.ones(8), 1.0)


def housing():
    X, y, X_test, _ = workloads.california_housing()
    return Task(X[:2000], y[:2000] - y.mean(), X_test, np.ones(8), 1.0)


def usps(log_lengthscale=2.85, log_deviation=2.35, digits=(3, 5)):
    """Threes against fives, or with all digits the lower half against the upper."""
    arrays = np.load(data_path("tables/usps.npz"))
    chosen = np.isin(arrays["y"], digits)
    X, y = arrays["X"][chosen].astype(float), arrays["y"][chosen] < 5
    return Task(X, y.astype(int), None, np.exp(log_lengthscale), np.exp(2 * log_deviation))


def banana(rows=2650):
    X, y = workloads.table("banana")
    return Task(X[:rows], (y[:rows] > 0).astype(int), None, 1.0, 1.0)


def elefant(model, task, **settings):
    from elefant import gp
    from elefant.kernels import GaussKernel

    kernel = task.variance * GaussKernel.from_lengthscale(task.lengthscale)
    noise = {"noise": NOISE} if model == "GPRegressor" else {}
    return getattr(gp, model)(kernel, mean="zero", **noise, **settings)


def elefant_fit(model, task, **settings):
    estimator = elefant(model, task, **settings)
    return lambda: estimator.fit(task.X, task.y).log_marginal_likelihood_


def elefant_predict(task):
    model = elefant("GPRegressor", task, optimize=False).fit(task.X, task.y)
    return lambda: model.predict(task.X_test, return_std=True)[1].mean()


def sklearn_model(task, regression, optimize):
    from sklearn import gaussian_process as gp

    kernel = task.variance * gp.kernels.RBF(task.lengthscale)
    settings = {} if optimize else {"optimizer": None}
    if regression:
        return gp.GaussianProcessRegressor(kernel + gp.kernels.WhiteKernel(NOISE), **settings)
    return gp.GaussianProcessClassifier(kernel, **settings)


def sklearn_fit(task, *, regression=False, optimize=False):
    model = sklearn_model(task, regression, optimize)
    return lambda: model.fit(task.X, task.y).log_marginal_likelihood_value_


def sklearn_predict(task):
    model = sklearn_model(task, True, False).fit(task.X, task.y)
    return lambda: model.predict(task.X_test, return_std=True)[1].mean()


def gpy_kernel(task):
    import GPy

    each = np.ndim(task.lengthscale) > 0
    return GPy.kern.RBF(task.X.shape[1], task.variance, task.lengthscale, ARD=each)


def gpy_regression(task):
    import GPy

    return GPy.models.GPRegression(task.X, task.y[:, None], gpy_kernel(task), noise_var=NOISE)


def gpy_classifier(method, task):
    import GPy
    from GPy.inference import latent_function_inference as methods

    labels, kernel = task.y[:, None].astype(float), gpy_kernel(task)
    likelihood = GPy.likelihoods.Bernoulli()
    if method == "kl-covariance":
        return GPy.models.GPVariationalGaussianApproximation(task.X, labels, kernel, likelihood)
    damped = partial(methods.EP, parallel_updates=True, delta=0.7)
    inference = damped() if method == "ep" else methods.Laplace()
    return GPy.core.GP(task.X, labels, kernel, likelihood, inference_method=inference)


def gpy_fit(build, task, *, optimize=False):
    gpy_kernel(task)

    def run():
        model = build(task)
        if optimize:
            model.optimize()
        return np.ravel(model.log_likelihood())[0]

    return run


def gpy_variational(task):
    model = gpy_classifier("kl-covariance", task)
    model.kern.fix()
    return model


def gpy_predict(task):
    model = gpy_regression(task)
    return lambda: np.sqrt(model.predict(task.X_test)[1]).mean()


def torch_kernel(task, dtype):
    import gpytorch
    import torch

    widths = np.size(task.lengthscale) if np.ndim(task.lengthscale) else None
    kernel = gpytorch.kernels.ScaleKernel(gpytorch.kernels.RBFKernel(widths)).to(dtype)
    kernel.base_kernel.lengthscale = torch.tensor(task.lengthscale)
    kernel.outputscale = task.variance
    return kernel


def torch_regression(task, wrap=lambda kernel, likelihood: kernel):
    import gpytorch
    import torch

    class Model(gpytorch.models.ExactGP):
        def forward(self, X):
            return gpytorch.distributions.MultivariateNormal(X.new_zeros(len(X)), self.kernel(X))

    likelihood = gpytorch.likelihoods.GaussianLikelihood().double()
    likelihood.noise = NOISE
    model = Model(torch.tensor(task.X), torch.tensor(task.y), likelihood)
    model.kernel = wrap(torch_kernel(task, torch.float64), likelihood)
    return model


def torch_fit(build, task):
    """L-BFGS with Cholesky factors: its default iterative solver gives only an estimate."""
    import gpytorch
    import torch

    def run():
        model = build(task)
        objective = gpytorch.mlls.ExactMarginalLogLikelihood(model.likelihood, model)
        free = [parameter for parameter in model.parameters() if parameter.requires_grad]
        optimiser = torch.optim.LBFGS(
            free, max_iter=200, tolerance_change=1e-6, line_search_fn="strong_wolfe"
        )

        def loss():
            optimiser.zero_grad()
            value = -objective(model(*model.train_inputs), model.train_targets)
            value.backward()
            return value

        with gpytorch.settings.max_cholesky_size(10**6):
            optimiser.step(loss)
            return -loss().item() * len(task.y)

    return run


def torch_predict(task):
    import gpytorch
    import torch

    model = torch_regression(task).eval()

    def run():
        settings = gpytorch.settings
        with torch.no_grad(), settings.max_cholesky_size(10**6), settings.fast_pred_var():
            parts = torch.tensor(task.X_test).split(1000)
            return torch.cat([model.likelihood(model(part)).stddev for part in parts]).mean()

    return run


def torch_variational(task):
    """A full-covariance q at the training rows, by natural gradients, with the kernel fixed."""
    import gpytorch
    import torch
    from gpytorch import variational

    X, y = torch.tensor(task.X), torch.tensor(task.y).double()

    class Model(gpytorch.models.ApproximateGP):
        def __init__(self):
            q = variational.NaturalVariationalDistribution(len(X))
            super().__init__(variational.VariationalStrategy(self, X, q, False, 1e-8))
            self.kernel = torch_kernel(task, torch.float64).requires_grad_(False)

        def forward(self, X):
            return gpytorch.distributions.MultivariateNormal(X.new_zeros(len(X)), self.kernel(X))

    def run():
        model, likelihood = Model().double(), gpytorch.likelihoods.BernoulliLikelihood()
        objective = gpytorch.mlls.VariationalELBO(likelihood, model, len(X))
        optimiser = gpytorch.optim.NGD(model.variational_parameters(), len(X), lr=0.7)
        values = [-np.inf]
        while len(values) < 3 or (abs(values[-1] - values[-2]) > 1e-3 and len(values) < 100):
            optimiser.zero_grad()
            value = objective(model(X), y)
            (-value).backward()
            optimiser.step()
            values.append(value.item() * len(X))
        return values[-1]

    return run


def reported(task, value):
    return value


def race(name, workload, ours, peers, slack=0.1):
    return Race(f"gp-{name}", workload, ours, peers, reported, "lml", slack, higher_is_better=True)


def classification(name, workload, method, likelihood, optimize=False):
    """scikit-learn has only the logit likelihood, and GPy only the probit."""
    settings = {"inference": method, "likelihood": likelihood, "optimize": optimize}
    if likelihood == "logit":
        peers = [Peer("scikit-learn", partial(sklearn_fit, optimize=optimize))]
    elif method == "kl-covariance":
        peers = [
            Peer("GPy", partial(gpy_fit, gpy_variational, optimize=True), GPY),
            Peer("GPyTorch", torch_variational, GPYTORCH),
        ]
    else:
        build = partial(gpy_classifier, method)
        peers = [Peer("GPy", partial(gpy_fit, build, optimize=optimize), GPY)]
    return race(name, workload, partial(elefant_fit, "GPClassifier", **settings), peers)


LEARNERS = [
    Peer("scikit-learn", partial(sklearn_fit, regression=True, optimize=True)),
    Peer("GPy", partial(gpy_fit, gpy_regression, optimize=True), GPY),
    Peer("GPyTorch", partial(torch_fit, torch_regression), GPYTORCH),
]
PREDICTORS = [
    Peer("scikit-learn", sklearn_predict),
    Peer("GPy", gpy_predict, GPY),
    Peer("GPyTorch", torch_predict, GPYTORCH),
]
RACES = [
    race("learn-regression-housing", housing, partial(elefant_fit, "GPRegressor"), LEARNERS),
    Race("gp-predict", synthetic, elefant_predict, PREDICTORS, reported, "deviation", 1e-6),
    classification("laplace-usps-logit", usps, "laplace", "logit"),
    classification("laplace-usps-probit", usps, "laplace", "probit"),
    classification("laplace-usps-all", partial(usps, digits=range(10)), "laplace", "logit"),
    classification("laplace-banana", banana, "laplace", "logit"),
    classification("ep-usps", usps, "ep", "probit"),
    classification("ep-banana", banana, "ep", "probit"),
    classification("kl-covariance-usps", partial(usps, 2.85, 1), "kl-covariance", "probit"),
    classification("learn-classifier-logit", partial(usps, 3, 0), "laplace", "logit", True),
    classification("learn-classifier-probit", partial(usps, 3, 0), "laplace", "probit", True),
]
