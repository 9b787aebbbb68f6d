"""The likelihood of labelled rows, and of unlabelled ones whose class fractions are constrained.

With π = softmax(F) at each row, the u unlabelled rows add -Σ KL(qᵢ ‖ πᵢ), for the best q whose
mean is within ε of the labelled fractions r. That q is softmax(Fᵢ + b), where b minimises

    mean log Σ exp(Fᵢ + b) - rᵀb + εᵀ|b|.

So q is eliminated, and Newton's method runs on F alone. If the constraint is slack, b = 0 and the
unlabelled rows have no effect.
"""

from dataclasses import dataclass

import numpy as np

from elefant.core.checks import Array
from elefant.gp.inference.mode import Local
from elefant.gp.likelihoods.softmax import curvature_product, normalise
from elefant.opt import minimize


@dataclass
class Balance:
    """Which rows of F are labelled, and how; and which are unlabelled. Any others are free."""

    labelled: Array
    labels: Array
    unlabelled: Array
    fractions: Array
    tolerance: Array

    def __post_init__(self) -> None:
        self.bias = np.zeros(len(self.fractions))

    def supervised(self, offsets: Array, guesses: Array | None = None) -> Local:
        """The labelled rows alone, or with guessed class shares for the others. It is concave."""
        rows, targets = self.labelled, np.eye(len(self.fractions))[self.labels]
        if guesses is not None:
            rows, targets = np.concatenate([rows, self.unlabelled]), np.vstack([targets, guesses])
        latent = offsets[rows]
        normalisers, shares = normalise(latent)

        def scattered(values: Array) -> Array:
            out = np.zeros_like(offsets)
            out[rows] = values
            return out

        return Local(
            (targets * latent).sum() - normalisers.sum(),
            scattered(targets - shares),
            lambda directions: scattered(curvature_product(shares, directions[rows])),
        )

    def local(self, offsets: Array) -> Local:
        """The whole likelihood. It leaves its b in ``bias``."""
        known, rows = self.supervised(offsets), self.unlabelled
        latent = offsets[rows]
        normalisers, shares = normalise(latent)
        if not len(rows) or (abs(shares.mean(axis=0) - self.fractions) <= self.tolerance).all():
            self.bias = np.zeros_like(self.bias)
            return known
        self.bias, least = self._best_bias(latent)
        tilted = normalise(latent + self.bias)[1]
        known.gradient[rows] += tilted - shares
        # As F moves, b moves too, to keep the fractions that are at their limits where they are.
        held = (self.bias != 0) | (self.tolerance == 0)
        stiffness = np.diag(tilted.sum(axis=0)) - np.einsum("ic,id->cd", tilted, tilted)
        compliance = np.linalg.pinv(stiffness * np.outer(held, held), 1e-12, hermitian=True)

        # Zero shares have no curvature, so products need not pick out the rows.
        plain, balanced = np.zeros((2, *offsets.shape))
        plain[self.labelled] = normalise(offsets[self.labelled])[1]
        plain[rows], balanced[rows] = shares, tilted

        def curvature(directions: Array) -> Array:
            out = curvature_product(balanced, directions, factor=-1.0)
            curvature_product(balanced, -compliance @ np.einsum("ic->c", out), out)
            return curvature_product(plain, directions, out)

        return Local(known.value + len(rows) * least - normalisers.sum(), known.gradient, curvature)

    def _best_bias(self, latent: Array) -> tuple[Array, float]:
        """b, found as the difference of two parts that are not negative, and the minimum."""

        def evaluate(parts: Array) -> tuple[float, Array]:
            bias = parts[0] - parts[1]
            normalisers, tilted = normalise(latent + bias)
            excess = np.einsum("ic->c", tilted) / len(tilted) - self.fractions
            value = normalisers.mean() - self.fractions @ bias + self.tolerance @ parts.sum(axis=0)
            return value, self.tolerance + np.array([excess, -excess])

        start = np.maximum([self.bias, -self.bias], 0)
        result = minimize(evaluate, start, lower=0.0, tol=1e-11, max_iter=500)
        return result.x[0] - result.x[1], result.objective
