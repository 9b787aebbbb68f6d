"""Gaussian-process classification with many classes: 10 digits and 26 letters."""

import warnings
from functools import partial

import numpy as np
import workloads
from harness import Peer, Race
from race_gp import GPYTORCH
from race_gp_sweep import CALLS, prepared, score

VARIANCE, LENGTHSCALES = 25.0, {"digits": 35.0, "letter": 8 / 15}
# GPyTorch gets as many inducing points as Elefant takes. Its natural gradients failed here.
POINTS, EPOCHS, RATE = 256, 3, 0.1


def data(name, rows):
    from sklearn.datasets import load_digits

    X, y = load_digits(return_X_y=True) if name == "digits" else workloads.letter()[:2]
    order = np.random.default_rng(0).permutation(len(y))
    return workloads.Split(X[order[:rows]], y[order[:rows]], X[order[-500:]], y[order[-500:]])


def elefant(name, mode, split):
    from elefant.gp import GPClassifier
    from elefant.kernels import GaussKernel

    kernel = VARIANCE * GaussKernel.from_lengthscale(LENGTHSCALES[name])
    model = GPClassifier() if mode == "raw" else GPClassifier(kernel, optimize=mode == "learn")
    return partial(model.fit, split.X, split.y)


def scikit_learn(name, mode, split):
    from sklearn import gaussian_process as gp

    warnings.simplefilter("ignore")
    settings = {"optimizer": None} if mode == "fixed" else {}
    model = gp.GaussianProcessClassifier(VARIANCE * gp.kernels.RBF(LENGTHSCALES[name]), **settings)
    return partial(model.fit, split.X, split.y)


def gpytorch_softmax(name, mode, split):
    import gpytorch
    import torch
    from gpytorch import kernels, variational

    X, y, classes = torch.tensor(split.X).float(), torch.tensor(split.y), int(split.y.max()) + 1

    class Model(gpytorch.models.ApproximateGP):
        def __init__(self):
            q = variational.CholeskyVariationalDistribution(POINTS, torch.Size([classes]))
            each = variational.VariationalStrategy(self, X[:POINTS], q)
            super().__init__(variational.IndependentMultitaskVariationalStrategy(each, classes))
            self.kernel = kernels.ScaleKernel(kernels.RBFKernel(X.shape[1]))
            self.kernel.outputscale = VARIANCE
            self.kernel.base_kernel.lengthscale = LENGTHSCALES[name]

        def forward(self, X):
            return gpytorch.distributions.MultivariateNormal(
                X.new_zeros(X.shape[:-1]), self.kernel(X)
            )

        def predict(self, new):
            return self.eval()(torch.tensor(new).float()).mean.argmax(dim=1).numpy()

    def run():
        torch.manual_seed(0)
        model = Model()
        softmax = gpytorch.likelihoods.SoftmaxLikelihood(None, classes, mixing_weights=False)
        objective = gpytorch.mlls.VariationalELBO(softmax, model, len(X))
        optimiser = torch.optim.Adam(model.parameters(), lr=RATE)
        for rows in [part for _ in range(EPOCHS) for part in torch.randperm(len(X)).split(1000)]:
            model.zero_grad()
            (-objective(model(X[rows]), y[rows])).backward()
            optimiser.step()
        return model

    return run


def race(name, mode, rows, call="fit"):
    def entry(contestant):
        return partial(prepared, partial(contestant, name, mode), CALLS[call])

    # scikit-learn keeps an n x n matrix for each class: 47 GB for 15,000 letters.
    peer = Peer("scikit-learn", entry(scikit_learn))
    if mode == "raw":
        peer = Peer("GPyTorch float32", entry(gpytorch_softmax), GPYTORCH)
    title, workload = f"sweep-gp-{name}-{mode}-{rows}-{call}", partial(data, name, rows)
    return Race(
        title, workload, entry(elefant), [peer], score, "score", 0.05, higher_is_better=True
    )


RACES = [
    *(
        race(name, "fixed", rows, call)
        for name in LENGTHSCALES
        for rows in (150, 1000)
        for call in ("fit", "probabilities")
    ),
    *(race(name, "fixed", 150, "one-probability") for name in LENGTHSCALES),
    race("digits", "learn", 150),
    race("letter", "raw", 15_000),
]
