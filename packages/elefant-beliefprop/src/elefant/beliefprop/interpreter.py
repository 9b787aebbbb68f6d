"""Message passing on ``Distribution`` objects: any model, in any semiring.

None stands for the distribution that is one everywhere.
"""

import functools
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from elefant.beliefprop.distributions import Distribution, Table
from elefant.beliefprop.errors import ImpossibleEvidenceError
from elefant.beliefprop.evidence import Evidence
from elefant.beliefprop.nodes import Factor, Node
from elefant.beliefprop.plan import OFFSET, Plan
from elefant.beliefprop.propagation import Propagation, holding_factor
from elefant.beliefprop.semirings import LOGARITHMIC, built_in, logarithm
from elefant.beliefprop.tables import Tables
from elefant.core import Semiring
from elefant.core.checks import Array

Model = Callable[[Sequence[Node], Array, Semiring], Distribution]


def times(a: Any, b: Any) -> Any:
    return b if a is None else a if b is None else a.multiply(b)


def onto(distribution: Any, nodes: Iterable[Node]) -> Any:
    """The sum onto those of the nodes that it has."""
    if distribution is None:
        return None
    return distribution.marginalise([node for node in nodes if node in distribution.nodes])


def normalised(distribution: Any) -> tuple[Any, float]:
    return (None, 0.0) if distribution is None else distribution.normalise()


class Symbolic(Propagation):
    """What the exact and the loopy interpreter share: leaves, results and decoding."""

    def __init__(self, tables: Tables, semiring: Semiring, model: Model | None) -> None:
        self.tables, self.semiring = tables, semiring
        self.nodes, factors = tables.objects()
        if (known := built_in(semiring)) and tables.values is not None:
            tables.checked_values(known)
        given = [factor.distribution for factor in factors if factor.distribution is not None]
        self._model: Any = model or (type(given[0]) if given else Table)
        self._potentials = list(map(self._potential, factors))
        self._evidence: Evidence | None = None

    def _potential(self, factor: Factor) -> Any:
        own = factor.distribution
        if own is None:
            return self._model(factor.nodes, factor.table, self.semiring)
        return own if type(own.semiring) is type(self.semiring) else own.under(self.semiring)

    def _factor_leaf(self, factor: int, evidence: Evidence) -> Any:
        potential = self._potentials[factor]
        for node in self.tables.scope(factor):
            if node in evidence and self.nodes[node].domain is None:
                potential = potential.observe(self.nodes[node], evidence[node])
        return potential

    def _node_leaf(self, node: int, seen: Any) -> Any:
        if self.nodes[node].domain is None:
            return None
        size, zero, one = len(self.nodes[node].domain), self.semiring.zero, self.semiring.one
        if not isinstance(seen, list):
            seen = [one if seen in (None, state) else zero for state in range(size)]
        weights = np.array(seen) if built_in(self.semiring) else np.fromiter(seen, object, size)
        return self._model((self.nodes[node],), weights, self.semiring)

    def _result(self, belief: Any, nodes: list[int]) -> Any:
        """An array for discrete nodes, a distribution for continuous ones, or an observed value."""
        own = [self.nodes[node] for node in nodes]
        if own[0].domain is None and len(nodes) == 1 and nodes[0] in (self._evidence or {}):
            return (self._evidence or {})[nodes[0]]
        belief = normalised(onto(belief, own))[0]
        if own[0].domain is None:
            return belief
        array = Table(own, belief.to_array(own), self.semiring).normalise()[0].array
        floats = array.dtype == object and {type(item) for item in array.flat} <= {float, int}
        return array.astype(float) if floats and float in map(type, array.flat) else array

    def _scalar(self, distribution: Any) -> Any:
        if distribution is None:
            return self.semiring.one
        return np.asarray(distribution.marginalise(()).to_array(())).item()

    def _log_scalar(self, distribution: Any) -> float:
        distribution, scale = normalised(onto(distribution, ()))
        result = scale + logarithm(self.semiring, self._scalar(distribution))
        if math.isnan(result):
            raise ValueError("this semiring's total has no logarithm; use JunctionTree.partition")
        return result

    def _decide(self, parts: list[Any], node: int, states: Array, uniform: Array | None) -> None:
        """Pick a node's state, from the product of some distributions at the states so far."""
        own = self.nodes[node]
        if own.domain is None:
            raise ValueError(f"{own} is continuous; call best(grid) on its marginal")
        belief = self._node_leaf(node, None)
        for part in filter(None, parts):
            for other in map(self.tables.number, part.nodes):
                if states[other] >= 0:
                    part = part.multiply(self._node_leaf(other, int(states[other])))
            belief = belief.multiply(part.marginalise([own] if own in part.nodes else []))
        values = list(belief.to_array([own]))
        if uniform is not None and (known := built_in(self.semiring)):
            scores = known.encode(np.array(values, float), LOGARITHMIC)
            sums = np.exp(scores - scores.max()).cumsum()
            states[node] = np.searchsorted(sums, uniform[node] * sums[-1], "right")
            return
        best = functools.reduce(self.semiring.add, values)
        if best not in values:
            raise ValueError("map needs a semiring whose add returns one of its two arguments")
        states[node] = values.index(best)


class Interpreter(Symbolic):
    """Runs a plan, and recomputes only the messages that a change and a query both touch."""

    def __init__(self, tables: Tables, plan: Plan, semiring: Semiring, model: Model | None) -> None:
        super().__init__(tables, semiring, model)
        self.plan = plan
        self._operands = plan.slots[:, :OFFSET].tolist()
        self._known: dict[int, tuple[Any, float]] = {}

    def observe(self, evidence: Evidence) -> None:
        if evidence == self._evidence:
            return
        old, self._evidence, factors = self._evidence, None, self.tables.factor_count
        changed = {
            i for i in range(len(self.nodes)) if old is None or old.get(i) != evidence.get(i)
        }
        leaves = {factors + i: self._node_leaf(i, evidence.get(i)) for i in changed}
        continuous = {node for node in changed if self.nodes[node].domain is None}
        for factor in range(factors):
            if old is None or continuous.intersection(self.tables.scope(factor)):
                leaves[factor] = self._factor_leaf(factor, evidence)
        stale = set(leaves)
        for slot in range(self.plan.leaves, len(self._operands)):
            if stale.intersection(self._operands[slot]):
                stale.add(slot)
                self._known.pop(slot, None)
        self._known |= {slot: (leaf, 0.0) for slot, leaf in leaves.items()}
        self._known[self.plan.leaves - 1] = None, 0.0
        self._evidence = evidence

    def node_belief(self, node: int) -> Any:
        return self._result(self._possible(self.plan.node_beliefs + node), [node])

    def joint_belief(self, nodes: list[int]) -> Any:
        factor = holding_factor(self.tables, nodes)
        if factor is None:
            return None
        return self._result(self._possible(self.plan.factor_beliefs + factor), nodes)

    def log_total(self) -> float:
        return self._log_scalar(self._possible(self.plan.total)) + self._known[self.plan.total][1]

    def total(self) -> Any:
        leaves = {slot: self._known[slot] for slot in range(self.plan.leaves)}
        return self._scalar(self._evaluate(self.plan.total, leaves, lambda raw: (raw, 0.0)))

    def decode(self, uniform: Array | None) -> Array:
        self._possible(self.plan.total)
        rows = np.full((1 if uniform is None else len(uniform), len(self.nodes)), -1)
        steps = list(zip(self.plan.order.tolist(), self.plan.eliminated_by.tolist(), strict=True))
        for row, states in enumerate(rows):
            for node, slot in reversed(steps):
                parts = [self._known[operand][0] for operand in self._operands[slot]]
                self._decide(parts, node, states, None if uniform is None else uniform[row])
        return rows

    def _possible(self, slot: int) -> Any:
        """A slot's distribution, unless the total is zero."""
        total = self._scalar(self._evaluate(self.plan.total, self._known, normalised))
        if np.all(total == self.semiring.zero):
            raise ImpossibleEvidenceError
        return self._evaluate(slot, self._known, normalised)

    def _evaluate(
        self,
        target: int,
        known: dict[int, tuple[Any, float]],
        rescale: Callable[[Any], tuple[Any, float]],
    ) -> Any:
        pending = [target]
        while pending:
            slot = pending.pop()
            if slot in known:
                continue
            if missing := [operand for operand in self._operands[slot] if operand not in known]:
                pending += [slot, *missing]
                continue
            (a, a_scale), (b, b_scale) = (known[operand] for operand in self._operands[slot])
            nodes = [self.nodes[node] for node in self.plan.nodes_of(slot)]
            result, scale = rescale(onto(times(a, b), nodes))
            known[slot] = result, scale + a_scale + b_scale
        return known[target][0]
