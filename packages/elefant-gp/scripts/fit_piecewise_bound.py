"""Fits the piecewise quadratic upper bound on log(1 + e^x), and prints ``piecewise_table.py``.

For a trial gap, each piece from the left is made as long as its minimax quadratic allows; bisection
then finds the gap at which half of the pieces end at 0. The other half are their mirror image.
"""

from itertools import pairwise

import numpy as np
from scipy.optimize import brentq

PIECES = 20
SAMPLES = 4001
# Covers the curve between the samples, and rounding.
MARGIN = 1e-9


def minimax_quadratic(start: float, stop: float) -> tuple[np.ndarray, float]:
    """The lowest quadratic above the curve, and its largest gap, by the Remez exchange."""
    x = np.linspace(start, stop, SAMPLES)
    curve = np.logaddexp(0, x)
    # The third derivative keeps its sign below 0, so both ends are among the four extremes.
    extremes = [0, SAMPLES // 4, 3 * SAMPLES // 4, SAMPLES - 1]
    for _ in range(6):
        system = np.column_stack([np.vander(x[extremes], 3), [1, -1, 1, -1]])
        quadratic = np.linalg.solve(system, curve[extremes])[:3]
        error = np.polyval(quadratic, x) - curve
        extremes[1:3] = sorted(1 + pick(error[1:-1]) for pick in (np.argmin, np.argmax))
    quadratic[2] += MARGIN - error.min()
    return quadratic, float(np.ptp(error))


def left_knots(gap: float) -> list[float]:
    """Where the pieces end, from the constant tail on, until they are used up or reach 0."""
    knots = [float(np.log(np.expm1(gap)))]
    while len(knots) < PIECES // 2 and minimax_quadratic(knots[-1], 0)[1] > gap:
        start = knots[-1]
        knots.append(brentq(lambda x, a=start: minimax_quadratic(a, x)[1] - gap, start + 0.1, 0))
    return knots


def fit() -> list[tuple[float, ...]]:
    """A row (end, a, b, c) for each piece a·x² + b·x + c up to 0."""
    low, high = 1e-5, 1e-2
    for _ in range(30):
        gap = np.sqrt(low * high)
        low, high = (gap, high) if len(left_knots(gap)) == PIECES // 2 else (low, gap)
    knots = [*left_knots(high), 0.0]
    rows = [(knots[0], 0.0, 0.0, float(high) + MARGIN)]
    for start, stop in pairwise(knots):
        rows.append((stop, *minimax_quadratic(start, stop)[0].tolist()))
    return rows


if __name__ == "__main__":
    print('"""An upper bound on log(1 + e^x), as printed by ``scripts/fit_piecewise_bound.py``."""')
    print("\n# Each piece up to 0: its end, and a, b, c of a·x² + b·x + c.\nLEFT_PIECES = (")
    print(*(f"    {row}," for row in fit()), ")", sep="\n")
