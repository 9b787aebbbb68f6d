"""Test information on sonar over the kernel's two parameters. Usage: gp_sonar.py sonar.csv"""

import sys

import matplotlib.pyplot as plt
import numpy as np

from elefant.gp import GPClassifier
from elefant.kernels import GaussKernel

table = np.random.default_rng(0).permutation(np.loadtxt(sys.argv[1], str, delimiter=",")[1:])
X, y = table[:, :-1].astype(float), (table[:, -1] == "M").astype(int)
train, test = slice(0, 108), slice(108, None)
guessing = np.log2(np.bincount(y[train]) / 108)[y[test]].mean()


def bits(inference, log_length, log_deviation):
    """What a prediction tells about a test label, beyond the class frequencies."""
    kernel = np.exp(2 * log_deviation) * GaussKernel.from_lengthscale(np.exp(log_length))
    model = GPClassifier(kernel, inference=inference, optimize=False).fit(X[train], y[train])
    return np.log2(model.predict_proba(X[test])[np.arange(100), y[test]]).mean() - guessing


lengths, deviations = np.linspace(-1, 3, 9), np.linspace(0, 4, 5)
methods = ["laplace", "ep", "kl-covariance", "kl-dual", "kl-diagonal"]
figure, panels = plt.subplots(1, 5, figsize=(11, 2.7), sharey=True, layout="constrained")
for axes, inference in zip(panels, methods, strict=True):
    values = np.array([[bits(inference, a, b) for a in lengths] for b in deviations])
    print(f"{inference}: at most {values.max():.3f} bits")
    shading = axes.contourf(lengths, deviations, values, np.linspace(0, 0.5, 11), extend="both")
    axes.set(title=f"{inference}: {values.max():.2f}", xlabel="log lengthscale")
panels[0].set_ylabel("log signal deviation")
figure.colorbar(shading, label="bits")
figure.savefig("gp-sonar.png", dpi=80)
