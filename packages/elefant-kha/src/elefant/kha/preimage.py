"""The pre-image of Σᵢ γᵢφ(xᵢ): the z that minimises k(z, z) - 2Σᵢ γᵢk(z, xᵢ).

Each row descends on its own, with Barzilai-Borwein step lengths, in the kernel's own units.
"""

import numpy as np

from elefant.core import BoundKernel
from elefant.core.checks import Array

MOST_STEPS = 100
# A row stops once a step gains less than this share of all that it has gained.
SETTLED = 1e-9


def preimages(train: BoundKernel, gamma: Array, start: Array) -> Array:
    """A local minimum near each row of ``start``."""
    stretch = getattr(getattr(train, "frame", None), "stretch", np.ones(()))
    metric = np.divide(1, stretch**2, out=np.zeros(stretch.shape), where=stretch > 0)
    points = np.array(start, np.float64)
    values, slopes = _objective(train, gamma, points)
    first, lengths, active = values.copy(), np.full(len(points), 0.25), np.arange(len(points))
    for _ in range(MOST_STEPS):
        steps = -lengths[active, None] * metric * slopes[active]
        new_values, new_slopes = _objective(train, gamma[active], points[active] + steps)
        promised, gain = -(steps * slopes[active]).sum(axis=1), values[active] - new_values
        curvature = (steps * (new_slopes - slopes[active])).sum(axis=1)
        growth = promised / np.maximum(curvature, promised / 4 + 1e-300)
        lengths[active] *= np.where(gain > 0, growth, 0.25)
        better = active[gain > 0]
        points[better] += steps[gain > 0]
        values[better], slopes[better] = new_values[gain > 0], new_slopes[gain > 0]
        floor = SETTLED * (first - values)[active] + 1e-15 * abs(values[active])
        active = active[promised > floor]
        if not active.size:
            break
    return points


def _objective(train: BoundKernel, gamma: Array, points: Array) -> tuple[Array, Array]:
    new = train.bind(points)
    values = new.diag() - 2 * np.einsum("ij,ij->i", gamma, new.against(train))
    own = new.diag_gradients(np.ones(len(points)), inputs=True).inputs
    cross = new.gradients(train, gamma, inputs=True).inputs
    assert own is not None and cross is not None
    return values, own - 2 * cross
