"""Every dense method on USPS threes against fives. Usage: gp_usps.py usps.npz"""

import sys

import numpy as np

from elefant.gp import GPClassifier, Laplace
from elefant.kernels import GaussKernel

arrays = np.load(sys.argv[1])
(X, y), (X_test, y_test) = [
    (arrays[f"X{part}"][chosen], (arrays[f"y{part}"][chosen] == 3).astype(int))
    for part in ("", "_test")
    for chosen in [np.isin(arrays[f"y{part}"], [3, 5])]
]
kernel = np.exp(2) * GaussKernel.from_lengthscale(np.e)
methods = ["laplace", Laplace("lbfgs"), "ep", "kl-covariance", "kl-cholesky", "kl-diagonal"]
runs = [
    *((method, "logit", False) for method in [*methods, "kl-dual"]),
    *((method, "logit-piecewise", False) for method in ["kl-covariance", "kl-diagonal"]),
    *((method, "logit", True) for method in ["laplace", "ep", "kl-diagonal"]),
]

print("| inference | likelihood | kernel | log marginal likelihood | test errors | bits |")
print("| --- | --- | --- | --- | --- | --- |")
for inference, likelihood, learn in runs:
    model = GPClassifier(kernel, likelihood=likelihood, inference=inference, optimize=learn)
    chance = model.fit(X, y).predict_proba(X_test)[np.arange(len(y_test)), y_test]
    print(
        f"| `{inference}` | `{likelihood}` | {'learnt' if learn else 'fixed'} "
        f"| {model.log_marginal_likelihood_:.2f} | {(chance < 0.5).sum()} "
        f"| {1 + np.log2(chance).mean():.3f} |"
    )
