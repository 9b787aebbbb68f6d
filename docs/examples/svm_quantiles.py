"""Quantile curves. Usage: python svm_quantiles.py mcycle.csv picture.png"""

import sys

import numpy as np
from matplotlib.figure import Figure

from elefant.kernels import GaussKernel
from elefant.svm import QuantileRegressor

time, acceleration = np.loadtxt(sys.argv[1], delimiter=",", skiprows=1, unpack=True)
grid = np.linspace(time.min(), time.max(), 300)

ax = Figure(figsize=(6.4, 4), layout="constrained").add_subplot()
ax.scatter(time, acceleration, s=10, color="0.3")
for quantile in (0.9, 0.5, 0.1):
    model = QuantileRegressor(GaussKernel.from_lengthscale(5), C=200, quantile=quantile)
    model.fit(time[:, None], acceleration)
    print(quantile, f"{np.mean(acceleration < model.predict(time[:, None])):.3f}")
    ax.plot(grid, model.predict(grid[:, None]), label=f"quantile {quantile}")
ax.set(xlabel="time, ms", ylabel="acceleration, g")
ax.legend(loc="lower right")
ax.figure.savefig(sys.argv[2], dpi=90)
