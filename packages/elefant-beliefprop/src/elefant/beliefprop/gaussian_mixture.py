"""Gaussian mixtures, for nonparametric propagation (Sudderth, Ihler, Freeman and Willsky 2003).

A component is exp(peak - (x - centre)ᵀ P (x - centre) / 2). Its precision P may be singular, as
for a potential on the difference of two nodes. Centres keep it exact far from the origin.
"""

from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np

from elefant.beliefprop.distributions import Distribution
from elefant.beliefprop.nodes import Node
from elefant.core import Semiring, checks
from elefant.core.checks import Array

# Relative to a unit diagonal, a smaller eigenvalue is rounding error.
FLAT = 1e-13


class GaussianMixture(Distribution):
    """A weighted sum of Gaussian densities over continuous nodes.

    Parameters
    ----------
    weights : (c,)
    means : (c, d), or (c,) for one node
    covariances : (c, d, d), or (c,) for one node
    max_components
        A product keeps this many of its heaviest components; the larger cap of the two applies.
    """

    peaks: Array
    centres: Array
    precisions: Array
    max_components: int

    def __init__(
        self,
        nodes: Sequence[Node],
        weights: Any,
        means: Any,
        covariances: Any,
        max_components: int = 64,
    ) -> None:
        nodes = (nodes,) if isinstance(nodes, Node) else tuple(nodes)
        count, d = np.size(weights), len(nodes)
        weights = checks.vector("weights", np.ravel(weights), count)
        means = checks.vector("means", np.ravel(means), count * d).reshape(count, d)
        covariances = checks.vector("covariances", np.ravel(covariances), count * d * d)
        covariances = covariances.reshape(count, d, d)
        if not count or weights.min() <= 0:
            raise ValueError(f"weights={weights} must all be above 0")
        if (
            not np.allclose(covariances, covariances.mT)
            or np.linalg.eigvalsh(covariances).min() <= 0
        ):
            raise ValueError("covariances must be symmetric and positive definite")
        if any(node.domain is not None for node in nodes):
            raise ValueError("a GaussianMixture needs continuous nodes, made with Node(None, name)")
        self.nodes, self.centres, self.precisions = nodes, means.copy(), np.linalg.inv(covariances)
        self.peaks = np.log(weights) - np.linalg.slogdet(2 * np.pi * covariances)[1] / 2
        self.max_components = checks.integer("max_components", max_components, at_least=1)

    @classmethod
    def of_difference(
        cls,
        first: Node,
        second: Node,
        weights: Any,
        means: Any,
        variances: Any,
        max_components: int = 64,
    ) -> Self:
        """The potential under which ``second - first`` follows a mixture."""
        step = cls([second], weights, means, variances, max_components)
        centres = step.centres * [0, 1]
        return step._like(
            (first, second), step.peaks, centres, step.precisions * [[1, -1], [-1, 1]]
        )

    @property
    def weights(self) -> Array:
        return np.asarray(np.exp(self._log_masses()))

    @property
    def means(self) -> Array:
        return self.centres.copy()

    @property
    def covariances(self) -> Array:
        return np.asarray(np.linalg.inv(self.precisions))

    def mean(self) -> Array:
        """The expected value of each node."""
        return np.asarray(self.normalise()[0].weights @ self.centres)

    def log_density(self, points: Any) -> Array:
        """At each row of ``points``, or each number for one node."""
        gaps = checks.floats("points", points).reshape(-1, 1, len(self.nodes)) - self.centres
        return np.asarray(np.logaddexp.reduce(self.peaks - _half_square(gaps, self.precisions), 1))

    def best(self, grid: Iterable[Any]) -> Any:
        """The point of a grid with the highest density."""
        points = list(grid)
        return points[int(self.log_density(points).argmax())]

    def multiply(self, other: Self) -> Self:
        if not isinstance(other, GaussianMixture):
            raise TypeError("one graph cannot mix Gaussian mixtures with discrete nodes")
        nodes = tuple(dict.fromkeys(self.nodes + other.nodes))
        (a, p), (b, q) = self._spread(nodes), other._spread(nodes)
        a, p = a[:, None], p[:, None]
        a, b = np.where(np.isnan(a), b, a), np.where(np.isnan(b), a, b)
        precisions = p + q
        step = (_inverse(precisions)[0] @ (q @ (b - a)[..., None]))[..., 0]
        peaks = (
            self.peaks[:, None]
            + other.peaks
            - _half_square(step, p)
            - _half_square(a - b + step, q)
        )
        shape = peaks.size, len(nodes), len(nodes)
        product = self._like(
            nodes, peaks.ravel(), (a + step).reshape(shape[:2]), precisions.reshape(shape)
        )
        return product._capped(max(self.max_components, other.max_components))

    def marginalise(self, nodes: Sequence[Node]) -> Self:
        kept = [self.nodes.index(node) for node in nodes]
        gone = [axis for axis in range(len(self.nodes)) if axis not in kept]
        inverse, log_volume, proper = _inverse(self._block(gone, gone))
        if not proper.all():
            raise ValueError(f"the potentials on {self.nodes} have no finite integral; add a prior")
        own, cross = self._block(kept, kept), self._block(kept, gone)
        precisions = own - cross @ inverse @ cross.mT
        precisions[np.abs(precisions) <= FLAT * np.abs(own)] = 0
        return self._like(nodes, self.peaks + log_volume, self.centres[:, kept], precisions)

    def observe(self, node: Node, value: float) -> Self:
        axis = self.nodes.index(node)
        kept = [other for other in range(len(self.nodes)) if other != axis]
        step = np.zeros_like(self.centres)
        step[:, axis] = value - self.centres[:, axis]
        precisions = self._block(kept, kept)
        step[:, kept] = (
            -(_inverse(precisions)[0] @ self._block(kept, [axis]))[..., 0] * step[:, [axis]]
        )
        peaks = self.peaks - _half_square(step, self.precisions)
        nodes = [self.nodes[other] for other in kept]
        return self._like(nodes, peaks, (self.centres + step)[:, kept], precisions)

    def normalise(self) -> tuple[Self, float]:
        total = float(np.logaddexp.reduce(self._log_masses()))
        return self._like(self.nodes, self.peaks - total, self.centres, self.precisions), total

    def to_array(self, nodes: Sequence[Node]) -> Array:
        return super().to_array(nodes) if self.nodes else np.asarray(self.weights.sum())

    def under(self, semiring: Semiring) -> Self:
        raise ValueError(
            "Gaussian mixtures work only in sum-product; for the best value of a node, "
            "call best(grid) on its marginal"
        )

    def difference(self, other: Self) -> float:
        """The largest gap in density, relative to the highest, around the centres of both."""
        other = other.marginalise(self.nodes)
        spread = np.sqrt(np.abs(_inverse(self.precisions)[0].diagonal(0, 1, 2)))
        points = np.concatenate([self.centres - spread, self.centres + spread, other.centres])
        logs = np.array([self.log_density(points), other.log_density(points)])
        return float(np.abs(np.diff(np.exp(logs - logs.max()), axis=0)).max())

    def mix(self, other: Self, share: float) -> Self:
        other = other.marginalise(self.nodes)
        return self._like(
            self.nodes,
            np.concatenate([self.peaks + np.log1p(-share), other.peaks + np.log(share)]),
            np.concatenate([self.centres, other.centres]),
            np.concatenate([self.precisions, other.precisions]),
        )._capped(self.max_components)

    def state(self) -> dict[str, Any]:
        """What a model file holds of it."""
        return {name: value for name, value in vars(self).items() if name != "nodes"}

    @classmethod
    def from_state(cls, nodes: Sequence[Node], **state: Any) -> Self:
        mixture = object.__new__(cls)
        vars(mixture).update(state, nodes=tuple(nodes))
        return mixture

    def _like(self, nodes: Sequence[Node], peaks: Array, centres: Array, precisions: Array) -> Self:
        arrays = {"peaks": peaks, "centres": centres, "precisions": precisions}
        return self.from_state(nodes, max_components=self.max_components, **arrays)

    def _capped(self, cap: int) -> Self:
        kept = np.argsort(-self._log_masses())[:cap] if len(self.peaks) > cap else slice(None)
        result = self._like(self.nodes, self.peaks[kept], self.centres[kept], self.precisions[kept])
        result.max_components = cap
        return result

    def _log_masses(self) -> Array:
        return np.asarray(self.peaks + _inverse(self.precisions)[1])

    def _block(self, rows: list[int], columns: list[int]) -> Array:
        return self.precisions[:, rows][:, :, columns]

    def _spread(self, nodes: Sequence[Node]) -> tuple[Array, Array]:
        """Centres (NaN where it has no say) and precisions over more nodes."""
        axes = np.array([nodes.index(node) for node in self.nodes], int)
        centres = np.full((len(self.peaks), len(nodes)), np.nan)
        precisions = np.zeros((*centres.shape, len(nodes)))
        centres[:, axes], precisions[:, axes[:, None], axes] = self.centres, self.precisions
        return centres, precisions


def _half_square(gaps: Array, precisions: Array) -> Array:
    return np.asarray((gaps[..., None, :] @ precisions @ gaps[..., None])[..., 0, 0] / 2)


def _inverse(precisions: Array) -> tuple[Array, Array, Array]:
    """A generalised inverse, the log integral over its range, and whether that is everything."""
    scale = np.sqrt(np.abs(precisions.diagonal(0, -2, -1)))
    seen = scale > 0
    scale[~seen] = 1
    outer = scale[..., None] * scale[..., None, :]
    values, vectors = np.linalg.eigh(precisions / outer)
    curved = values > FLAT
    values = np.where(curved, values, 2 * np.pi)
    inverse = (vectors * (curved / values)[..., None, :]) @ vectors.mT / outer
    proper = np.asarray(curved.all(-1))
    spread = np.log(scale).sum(-1) * curved.sum(-1) / np.maximum(seen.sum(-1), 1)
    return inverse, np.log(2 * np.pi / values).sum(-1) / 2 - spread, proper
