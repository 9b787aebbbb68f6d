"""Weak priors on the hyperparameters that were taken from the data.

The marginal likelihood alone overfits where rows are few for the number of widths. It passes the
noise off as signal, and switches off features whose worth it cannot yet see. These priors charge
a nat or two for each factor of e, which clear evidence outweighs.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from elefant.core.checks import Array

# Nats for a unit of a logarithm, far out: of the noise below its start, and of a squared width
# from the mean of them all.
NOISE_SLOPE, WIDTH_SLOPE = 1.0, 2.0


class Hyperprior(NamedTuple):
    """A log density over a ``Space``, which is at most 0.

    Attributes
    ----------
    start
        The vector that the data suggested.
    widths
        As in ``Search``.
    noise
        Marks the noise, if it has a prior.
    """

    start: Array
    widths: Array
    noise: Array

    def __call__(self, vector: Array) -> tuple[float, Array]:
        """The value and the gradient."""
        change, gradient = vector - self.start, np.zeros(len(vector))
        value = -NOISE_SLOPE * np.logaddexp(0, -change[self.noise]).sum()
        gradient[self.noise] = NOISE_SLOPE * expit(-change[self.noise])
        if len(entries := np.flatnonzero(self.widths)) > 1:
            apart = change[entries] / self.widths[entries]
            apart -= apart.mean()
            distances = np.hypot(1, apart)
            value -= WIDTH_SLOPE * (distances - 1).sum()
            pulls = WIDTH_SLOPE * apart / distances
            gradient[entries] = (pulls.mean() - pulls) / self.widths[entries]
        return float(value), gradient
