"""Updates all sites at once until they reproduce themselves, with Anderson acceleration."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from elefant.core import Status
from elefant.core.checks import Array
from elefant.gp import blas
from elefant.gp.inference.base import Limits, at_stationary_sites
from elefant.gp.priors.base import Conditioned, Prior, Sites
from elefant.gp.problem import Approximation
from elefant.gp.triangles import NotPositiveDefiniteError

DEPTH = 6
DAMPING = 0.9
LEAST_DAMPING = 1e-4


class Update(NamedTuple):
    """What a method makes of some sites.

    Attributes
    ----------
    target
        The sites that it would rather have.
    value
        Its log marginal likelihood at the present ones.
    by_likelihood
        Gives the gradient of that by the likelihood's theta.
    """

    target: Sites
    value: float
    by_likelihood: Callable[[], Array]


class _Visit(NamedTuple):
    """What is kept of one iteration; its factor is not. Sites are stacked, 2 x n."""

    sites: Array
    change: Array
    offsets: Array
    variances: Array
    value: float

    def in_nats(self, change: Array) -> Array:
        """A change of sites, scaled so that its squared length is about twice the divergence."""
        by_spread = change[0] * self.variances * np.sqrt(0.5)
        by_mean = (change[1] - change[0] * self.offsets) * np.sqrt(self.variances)
        return np.concatenate([by_spread, by_mean])


def iterate_sites(
    prior: Prior,
    update: Callable[[Conditioned], Update],
    sites: Sites,
    limits: Limits,
    *,
    ascends: bool,
) -> Approximation:
    """Find a fixed point of ``update``. With ``ascends``, a step may never lower the value."""
    total = prior.problem.total
    visits: list[_Visit] = []
    history: list[float] = []
    status, damping, distance = Status.ITERATION_LIMIT, DAMPING, np.inf
    for _ in range(limits.max_iter):
        # Dropped first, so that two factors never exist at once.
        found = None
        found = _try(prior, update, sites, first=not visits)
        if found is not None:
            visit = _visit(*found)
            scaled = visit.in_nats(visit.change)
            remaining = float(np.sqrt(total(blas.dot(scaled, scaled))))
            if visits and not _acceptable(visit, visits, remaining / distance, ascends):
                found = None
        if found is None:
            damping /= 2 if len(visits) == 1 else 1
            del visits[:-1]
        else:
            faster = remaining < distance or ascends
            damping = min(1.3 * damping, DAMPING) if faster else max(0.6 * damping, 0.1)
            visits, distance = [*visits[1 - DEPTH :], visit], remaining
            history.append(visit.value)
        if distance <= limits.tol or damping < LEAST_DAMPING:
            # A value that rounding keeps from rising has converged if the sites are close.
            status = Status.OPTIMAL if distance <= max(limits.tol, 1e-2) else Status.STALLED
            break
        sites = _extrapolate(visits, damping, prior)
    found = found or _try(prior, update, Sites(*visits[-1].sites), first=True)
    assert found is not None
    details = {"status": status, "iterations": len(history), "history": np.array(history)}
    return at_stationary_sites(found[0], found[1].value, found[1].by_likelihood, **details)


def _try(
    prior: Prior, update: Callable[[Conditioned], Update], sites: Sites, *, first: bool
) -> tuple[Conditioned, Update] | None:
    try:
        conditioned = prior.condition(sites, variances=True)
    except NotPositiveDefiniteError:
        if first:
            raise
        return None
    with np.errstate(all="ignore"):
        return conditioned, update(conditioned)


def _visit(conditioned: Conditioned, update: Update) -> _Visit:
    sites = np.array(conditioned.sites)
    offsets, variances = conditioned.solution.offsets, conditioned.variances
    return _Visit(sites, np.array(update.target) - sites, offsets, variances, update.value)


def _acceptable(visit: _Visit, earlier: list[_Visit], growth: float, ascends: bool) -> bool:
    if not np.isfinite([visit.value, growth]).all():
        return False
    if not ascends:
        return growth < 1.5 or len(earlier) == 1
    # Near the end, the rise is lost in rounding and the distance is the better guide.
    slack = (1e-8 if growth < 1 else 1e-12) * (1 + abs(visit.value))
    return visit.value >= earlier[-1].value - slack


def _extrapolate(visits: list[_Visit], damping: float, prior: Prior) -> Sites:
    """A damped step from the mixture of past sites whose own step would be shortest."""
    last, total = visits[-1], prior.problem.total
    sites: Any = last.sites + damping * last.change
    if len(visits) > 1:
        steps = np.array([last.in_nats(visit.change) for visit in visits])
        steps[:-1] -= steps[-1]
        products = total(np.einsum("in,jn->ij", steps, steps))
        lengths = np.sqrt(products.diagonal()[:-1]) + 1e-300
        scaled = products[:-1, :-1] / lengths / lengths[:, None] + 1e-10 * np.eye(len(lengths))
        shares = np.linalg.solve(scaled, -products[:-1, -1] / lengths) / lengths
        moves = (visit.sites + damping * visit.change - sites for visit in visits)
        sites = sites + sum(share * move for share, move in zip(shares, moves, strict=False))
    if prior.problem.likelihood.log_concave:
        floor = np.maximum(np.minimum(last.sites[0], last.sites[0] + last.change[0]) / 10, 0)
        raised = np.maximum(floor - sites[0], 0)
        sites += [raised, raised * last.offsets]
    return Sites(*sites)
