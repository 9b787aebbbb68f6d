"""Gaussian processes with inducing points. All start from the same kernel and the same points."""

from functools import partial

import numpy as np
import workloads
from harness import Peer, Race
from race_gp import (
    GPY,
    GPYTORCH,
    NOISE,
    Task,
    elefant,
    elefant_fit,
    gpy_fit,
    gpy_kernel,
    race,
    smooth_function,
    torch_fit,
    torch_kernel,
    torch_regression,
)

REGRESSION_POINTS, CLASSIFICATION_POINTS = 256, 200
# The best of the settings tried for GPyTorch; five epochs did no better.
EPOCHS, NATURAL_RATE, ADAM_RATE = 3, 0.1, 0.2


def housing():
    X, y, X_test, y_test = workloads.california_housing()
    X, y = np.vstack([X, X_test])[:20_000], np.r_[y, y_test][:20_000]
    return Task(X, y - y.mean(), None, np.ones(8), 1.0)


def labels(rows=100_000):
    (X, f), (X_test, f_test) = smooth_function(rows), smooth_function(20_000, 1)
    return Task(X, (f > 0).astype(int), (X_test, f_test > 0), np.ones(8), 1.0)


def elefant_regression(task):
    points = task.X[:REGRESSION_POINTS]
    return elefant_fit("GPRegressor", task, inducing=points, optimize_inducing=False)


def gpy_regression(task):
    import GPy

    points = task.X[:REGRESSION_POINTS].copy()
    model = GPy.models.SparseGPRegression(task.X, task.y[:, None], gpy_kernel(task), points)
    model.likelihood.variance = NOISE
    model.Z.fix()
    return model


def torch_sparse(task):
    import gpytorch
    import torch

    def wrap(kernel, likelihood):
        points = torch.tensor(task.X[:REGRESSION_POINTS])
        sparse = gpytorch.kernels.InducingPointKernel(kernel, points, likelihood)
        sparse.inducing_points.requires_grad_(False)
        return sparse

    return torch_regression(task, wrap)


def elefant_classifier(task):
    points = task.X[:CLASSIFICATION_POINTS]
    model = elefant(
        "GPClassifier", task, inference="stochastic", inducing=points, likelihood="probit"
    )
    return lambda: partial(lambda fit, X: fit.predict_proba(X)[:, 1], model.fit(task.X, task.y))


def torch_classifier(task):
    import gpytorch
    import torch
    from gpytorch import variational

    X, y = torch.tensor(task.X).float(), torch.tensor(task.y).float()

    class Model(gpytorch.models.ApproximateGP):
        def __init__(self):
            q = variational.NaturalVariationalDistribution(CLASSIFICATION_POINTS)
            super().__init__(variational.VariationalStrategy(self, X[:CLASSIFICATION_POINTS], q))
            self.kernel = torch_kernel(task, torch.float32)

        def forward(self, X):
            return gpytorch.distributions.MultivariateNormal(X.new_zeros(len(X)), self.kernel(X))

    def run():
        torch.manual_seed(0)
        model, likelihood = Model(), gpytorch.likelihoods.BernoulliLikelihood()
        objective = gpytorch.mlls.VariationalELBO(likelihood, model, len(X))
        optimisers = [
            gpytorch.optim.NGD(model.variational_parameters(), len(X), lr=NATURAL_RATE),
            torch.optim.Adam(model.hyperparameters(), lr=ADAM_RATE),
        ]
        batches = [part for _ in range(EPOCHS) for part in torch.randperm(len(X)).split(1024)]
        decays = [torch.optim.lr_scheduler.CosineAnnealingLR(o, len(batches)) for o in optimisers]
        for rows in batches:
            model.zero_grad()
            (-objective(model(X[rows]), y[rows])).backward()
            for stepper in (*optimisers, *decays):
                stepper.step()
        model.eval()
        return lambda new: likelihood(model(torch.tensor(new).float())).mean.detach().numpy()

    return run


def log_loss(task, predict):
    X, y = task.X_test
    chances = np.concatenate([predict(part) for part in np.split(X, 20)]).astype(float)
    return -np.log(np.where(y, chances, 1 - chances)).mean()


def elefant_defaults(task):
    from elefant.gp import GPClassifier

    return lambda: partial(
        lambda fit, X: fit.predict_proba(X)[:, 1], GPClassifier().fit(task.X, task.y)
    )


REGRESSORS = [
    Peer("GPy", partial(gpy_fit, gpy_regression, optimize=True), GPY),
    Peer("GPyTorch", partial(torch_fit, torch_sparse), GPYTORCH),
]
CLASSIFIERS = [Peer("GPyTorch float32", torch_classifier, GPYTORCH)]
RACES = [
    race("sparse-regression-housing", housing, elefant_regression, REGRESSORS, slack=10),
    Race("gp-stochastic", labels, elefant_classifier, CLASSIFIERS, log_loss, "log loss", 0.006),
    Race("gp-million", partial(labels, 10**6), elefant_defaults, [], log_loss, "log loss", 0),
]
