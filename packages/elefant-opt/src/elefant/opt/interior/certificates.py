"""Proofs that a problem has no solution, and the auxiliary problems that yield them."""

import numpy as np

from elefant.core.checks import Array
from elefant.opt.interior.iterate import Iterate, Vectors
from elefant.opt.saddle import Entries, Saddle

# What a proof may leak, as a share of its own size and of its margin.
EXACTNESS, REACH = 1e-8, 1e-4
# Its margin must be this share of the terms that make it up, so that rounding cannot explain it.
SIGNIFICANCE = 1e-10
# The square root of the share of its terms that rounding leaves in dᵀHd.
FLAT = 3e-8


def farkas_certificate(iterate: Iterate, candidate: Array) -> Array | None:
    """y such that yᵀAx is lower for all Ax within the row bounds than for any x within its own."""
    saddle, (_, lower, upper, _) = iterate.saddle, iterate.vectors
    rows = slice(saddle.variables, None)
    y = np.where(np.isfinite(np.where(candidate > 0, upper[rows], lower[rows])), candidate, 0)
    multipliers = np.concatenate([-saddle.product(0, y)[0], y])
    limits = np.where(multipliers > 0, upper, lower)
    finite = np.isfinite(limits)
    terms = multipliers[finite] * limits[finite]
    sizes = abs(multipliers) * saddle.unit
    # Multipliers that push against no bound would be 0 in exact arithmetic.
    leak, margin, scale = sizes[~finite].sum(), -terms.sum(), iterate.state.primal_scale
    significant = margin > SIGNIFICANCE * (abs(terms).sum() + min(scale, 1) * sizes.max())
    proven = significant and _is_negligible(leak, sizes.max(), margin / scale)
    return y / abs(y).max() if proven else None


def ray_certificate(iterate: Iterate, candidate: Array) -> Array | None:
    """A direction d with cᵀd < 0 and Hd = 0, which no bound stops."""
    saddle, cone = iterate.saddle, recession(iterate.vectors)
    variables, unit = saddle.variables, saddle.unit
    ray = np.clip(candidate, cone.lower[:variables], cone.upper[:variables])
    terms, length = cone.cost * ray, abs(ray / unit[:variables]).max()
    fall, scale = -terms.sum(), iterate.state.dual_scale
    if not fall > SIGNIFICANCE * (abs(terms).sum() + min(scale, 1) * length):
        return None
    curvature, rows = saddle.product(ray, 0)
    if iterate.hessian is not None:
        curvature = iterate.hessian.product(ray.copy())
    excess = abs(rows - np.clip(rows, cone.lower[variables:], cone.upper[variables:]))
    leak = (excess / unit[variables:]).sum()
    # Against each variable's own curvature, a small H is not mistaken for none.
    root = np.sqrt(abs(saddle.diagonal[:variables]))
    rounding = (
        FLAT * (root * abs(ray)).sum() + EXACTNESS / 10 * (root * unit[:variables]).max() * length
    )
    flat = abs((curvature * ray).sum()) <= rounding**2
    return ray / abs(ray).max() if flat and _is_negligible(leak, length, fall / scale) else None


def _is_negligible(leak: float, size: float, margin: float) -> bool:
    """The proof holds for data changed by leak / size, or up to margin / leak times their scale."""
    change, reach = leak / size, leak / margin
    return bool(change <= EXACTNESS and reach <= REACH and change * reach <= EXACTNESS**2)


def recession(vectors: Vectors) -> Vectors:
    """The problem with every finite bound at 0. It is unbounded if there is a ray, or else 0."""
    lower, upper = (np.where(np.isfinite(side), 0.0, side) for side in vectors[1:3])
    return Vectors(vectors.cost, lower, upper)


def elastic(saddle: Saddle, vectors: Vectors) -> tuple[Saddle, Vectors]:
    """The LP that minimises the rows' total violation. Its y is a Farkas certificate, if any is."""
    variables, A = saddle.variables, saddle.constraints()
    lower, upper = vectors.lower[variables:], vectors.upper[variables:]
    short, over = np.flatnonzero(np.isfinite(lower)), np.flatnonzero(np.isfinite(upper))
    rows, unit = np.concatenate([short, over]), saddle.unit[variables:]
    total = variables + len(rows)
    widened = Entries(
        (saddle.rows, total),
        np.concatenate([A.row, rows]),
        np.concatenate([A.column, np.arange(variables, total)]),
        np.concatenate([A.value, unit[short], -unit[over]]),
    )
    return Saddle(Entries.none(total, total), widened, None), Vectors(
        np.concatenate([np.zeros(variables), np.ones(len(rows))]),
        np.concatenate([vectors.lower[:variables], np.zeros(len(rows)), lower]),
        np.concatenate([vectors.upper[:variables], np.full(len(rows), np.inf), upper]),
    )
