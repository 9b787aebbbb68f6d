"""Decision boundaries on banana, dense and sparse. Usage: gp_banana.py banana.csv"""

import sys

import matplotlib.pyplot as plt
import numpy as np

from elefant.gp import GPClassifier
from elefant.kernels import GaussKernel

table = np.random.default_rng(1).permutation(np.loadtxt(sys.argv[1], delimiter=",", skiprows=1))
X, y, X_test, y_test = table[:2650, :2], table[:2650, 2], table[2650:, :2], table[2650:, 2]
ticks = np.linspace(-3.2, 3.2, 50)
grid = np.stack(np.meshgrid(ticks, ticks), axis=-1).reshape(-1, 2)


def draw(axes, model, title):
    chance = model.fit(X, y).predict_proba(grid)[:, 1].reshape(len(ticks), -1)
    accuracy = model.score(X_test, y_test)
    print(f"{title}: accuracy {accuracy:.3f}, lml {model.log_marginal_likelihood_:.1f}")
    axes.contourf(ticks, ticks, chance, np.linspace(0, 1, 12), cmap="RdBu_r", alpha=0.6)
    axes.contour(ticks, ticks, chance, [0.5], colors="black", linewidths=1)
    axes.scatter(*X_test[:500].T, c=np.where(y_test[:500] > 0, "darkred", "navy"), s=2)
    if hasattr(model, "inducing_points_"):
        axes.scatter(*model.inducing_points_.T, c="yellow", edgecolors="black", s=30)
    axes.set(xlim=(-3.2, 3.2), ylim=(-3.2, 3.2))
    axes.set(title=f"{title}\naccuracy {accuracy:.3f}", xticks=[], yticks=[])


figure, panels = plt.subplots(1, 3, figsize=(9, 3.4), layout="constrained")
for axes, log_length in zip(panels, [-5, 0, 1], strict=True):
    kernel = GaussKernel.from_lengthscale(np.exp(log_length))
    draw(axes, GPClassifier(kernel, optimize=False), f"log lengthscale {log_length}")
figure.savefig("gp-banana.png", dpi=70)

# FITC Laplace with random inducing points, which alone are learnt in the last panel.
points = np.random.default_rng(3).uniform(X.min(axis=0), X.max(axis=0), (20, 2))
figure, panels = plt.subplots(1, 3, figsize=(9, 3.4), layout="constrained")
for axes, count, move in zip(panels, [20, 8, 8], [False, False, True], strict=True):
    model = GPClassifier(GaussKernel(0.5), inference="fitc-laplace", inducing=points[:count])
    model.set_params(optimize=move, fixed=["factor", "scale"])
    draw(axes, model, f"{count} {'optimised' if move else 'fixed'} inducing points")
figure.savefig("gp-banana-sparse.png", dpi=64)
