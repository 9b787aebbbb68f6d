"""From Fields to Trees (Hamze and de Freitas 2004): Gibbs sampling of whole trees at a time.

Each tree is solved exactly given the rest, and then drawn. Averaging those exact marginals, rather
than counting the draws, is the Rao-Blackwellised estimate.
"""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from elefant.beliefprop.engine import Given, require_graph, summarise
from elefant.beliefprop.errors import ImpossibleEvidenceError
from elefant.beliefprop.evidence import Evidence, parse_evidence
from elefant.beliefprop.field import Field, Schedule
from elefant.beliefprop.graph import FactorGraph
from elefant.beliefprop.plan import Layout
from elefant.beliefprop.program import Program
from elefant.beliefprop.semirings import LOGARITHMIC, BuiltIn, optimising, summing
from elefant.beliefprop.tables import Tables, starts_of
from elefant.core import Semiring, checks
from elefant.core.checks import Array
from elefant.core.component import resolve
from elefant.core.progress import progress


class FieldsToTrees:
    """Marginals by sampling, which tend to the exact ones where loopy propagation's do not.

    Parameters
    ----------
    semiring
        "sum-product" or "log-sum-product".
    trees
        Lists of nodes that together have every node. They may overlap, and have small loops.
        By default the nodes are split into a few forests.
    iterations, burn_in
        Passes over all the trees that count, and passes before those that do not.
    initial
        Starting values of some nodes. The rest start from a short max-product run.

    Attributes
    ----------
    trees_, state_
        The names in each tree, and the last sample.
    """

    def __init__(
        self,
        graph: FactorGraph,
        semiring: Any = "sum-product",
        *,
        trees: Iterable[Iterable[Any]] | None = None,
        iterations: int = 1000,
        burn_in: int = 100,
        initial: Mapping[Any, Any] | None = None,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.graph, self.semiring = require_graph(graph), semiring
        self.trees = None if trees is None else [list(tree) for tree in trees]
        self.iterations, self.burn_in, self.initial = iterations, burn_in, initial
        self.random_state, self.verbose = random_state, verbose

    def marginals(self, evidence: Given = None) -> dict[Any, Any]:
        """Each node's estimated probabilities, in the order of its domain."""
        iterations = checks.integer("iterations", self.iterations, at_least=1)
        burn_in = checks.integer("burn_in", self.burn_in, at_least=0)
        semiring = summing(resolve("semiring", self.semiring, Semiring))
        tables, rng = self.graph.tables, checks.random_generator(self.random_state)
        if tables.values is None:
            raise ValueError("FieldsToTrees needs potentials that are tables of numbers")
        seen = parse_evidence(tables, evidence, semiring)
        states = self._start(tables, semiring, seen)
        trees = [_Tree(tables, nodes, semiring, seen) for nodes in self._split(tables)]
        sums, visits = np.zeros((2, tables.state_starts[-1]))
        with progress(self.verbose, "sampling", burn_in + iterations) as advance:
            for turn in range(-burn_in, iterations):
                for tree in trees:
                    tree.redraw(states, rng)
                    if turn >= 0:
                        sums[tree.positions] += tree.probabilities()
                        visits[tree.positions] += 1
                advance()
        self.trees_ = [[tables.keys[node] for node in tree.nodes.tolist()] for tree in trees]
        self.state_ = tables.assignment(states)
        return tables.by_node(sums / visits)

    def estimate(self, estimator: Any = "map", evidence: Given = None) -> dict[Any, Any]:
        """As for ``JunctionTree``, except that "map" is each node's own most probable value."""
        if not callable(estimator):
            checks.choice("estimator", estimator, ("map", "sample", "expected-value"))
        marginals = self.marginals(evidence)
        if estimator == "sample":
            return self.state_
        if estimator == "map":
            return summarise(self.graph.tables, marginals, lambda domain, p: domain[p.argmax()])
        return summarise(self.graph.tables, marginals, estimator)

    def _split(self, tables: Tables) -> list[Array]:
        if self.trees is None:
            return forests(tables)
        trees = [np.unique([tables.number(node) for node in tree]) for tree in self.trees if tree]
        if left := set(range(len(tables.keys))).difference(*(tree.tolist() for tree in trees)):
            raise ValueError(f"no tree has the node {tables.keys[min(left)]!r}")
        return trees

    def _start(self, tables: Tables, semiring: BuiltIn, seen: Evidence) -> Array:
        given = {tables.number(key): value for key, value in (self.initial or {}).items()}
        fixed = {node: tables.state(node, value) for node, value in given.items()}
        fixed |= {node: state for node, state in seen.items() if not isinstance(state, list)}
        best = optimising(semiring)
        assert isinstance(best, BuiltIn)
        field = Field(tables, best, Schedule(20, 1e-3, 0.5, sequential=True))
        field.observe(seen | fixed)
        states: Array = field.decode(None)[0]
        return states


class _Tree:
    """Some nodes, with each factor that touches them cut down to them."""

    def __init__(self, tables: Tables, nodes: Array, semiring: BuiltIn, seen: Evidence) -> None:
        self.nodes, self._whole, self._values = nodes, tables, tables.checked_values(semiring)
        local = np.full(len(tables.sizes), -1)
        local[nodes] = np.arange(len(nodes))
        self._outside = local < 0
        self.positions = np.flatnonzero(np.repeat(local >= 0, tables.sizes))
        inside = np.flatnonzero(local[tables.scopes] >= 0)
        factors, counts = np.unique(tables.owners[inside], return_counts=True)
        own = replace(
            tables,
            keys=range(len(nodes)),
            sizes=tables.sizes[nodes],
            scope_starts=starts_of(counts),
            scopes=local[tables.scopes[inside]],
            table_starts=factors,
        )
        own = own.with_values(np.full(own.table_sizes.sum(), semiring.one))
        # Where each entry lies among the graph's values while all other nodes are in state 0.
        owners = np.repeat(np.arange(len(factors)), own.table_sizes)
        entries = np.arange(len(owners)) - own.table_starts[owners]
        self._factors = factors[owners]
        self._sources = tables.table_starts[self._factors]
        for axis in range(counts.max(initial=0)):
            has = np.flatnonzero(counts[owners] > axis)
            at = own.scope_starts[owners[has]] + axis
            digits = entries[has] // own.strides[at] % own.sizes[own.scopes[at]]
            self._sources[has] += digits * tables.strides[inside[at]]
        self._program = Program(own, Layout(own).plan, semiring)
        self._program.observe({int(local[i]): seen[i] for i in seen if local[i] >= 0})

    def redraw(self, states: Array, rng: "np.random.Generator") -> None:
        shifts = self._whole.entries(states * self._outside)
        self._program.load(self._values[self._sources + shifts[self._factors]])
        try:
            states[self.nodes] = self._program.decode(rng.random((1, len(self.nodes))))[0]
        except ImpossibleEvidenceError:
            raise ImpossibleEvidenceError(
                "the starting values have probability zero; check the evidence, or give initial="
            ) from None

    def probabilities(self) -> Array:
        beliefs = self._program.flat_beliefs()
        return np.exp(beliefs) if self._program.semiring.algebra & LOGARITHMIC else beliefs


def forests(tables: Tables) -> list[Array]:
    """Puts each node in the first forest where its factors are not yet connected."""
    by_node = tables.owners[np.argsort(tables.scopes, kind="stable")].tolist()
    starts = starts_of(np.bincount(tables.scopes, minlength=len(tables.sizes))).tolist()
    found: list[tuple[list[int], dict[int, int]]] = [([], {})]

    def root(parents: dict[int, int], factor: int) -> int:
        while factor in parents:
            parents[factor] = parents.get(parents[factor], parents[factor])
            factor = parents[factor]
        return factor

    for node in range(len(tables.sizes)):
        factors = by_node[starts[node] : starts[node + 1]]
        for members, parents in found:
            roots = {root(parents, factor) for factor in factors}
            if len(roots) == len(factors):
                members.append(node)
                parents |= dict.fromkeys(sorted(roots)[1:], min(roots, default=0))
                break
        if found[-1][0]:
            found.append(([], {}))
    return [np.array(members) for members, _ in found if members]
