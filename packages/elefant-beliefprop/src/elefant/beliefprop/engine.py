"""The queries that ``JunctionTree`` and ``LoopyBP`` share."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from elefant.beliefprop.distributions import Table
from elefant.beliefprop.errors import ImpossibleEvidenceError
from elefant.beliefprop.evidence import Evidence, parse_evidence
from elefant.beliefprop.graph import FactorGraph
from elefant.beliefprop.interpreter import Model
from elefant.beliefprop.propagation import Propagation
from elefant.beliefprop.semirings import (
    LOGARITHMIC,
    Boolean,
    BuiltIn,
    built_in,
    optimising,
    summing,
)
from elefant.beliefprop.sparse import SparseTable
from elefant.beliefprop.tables import Tables
from elefant.core import Semiring, checks
from elefant.core.component import resolve
from elefant.core.memory import allocate

T = TypeVar("T")
Given = Mapping[Any, Any] | None
MODELS = {"dense": Table, "sparse": SparseTable}


def require_graph(graph: object) -> FactorGraph:
    if not isinstance(graph, FactorGraph):
        raise TypeError(f"graph must be a FactorGraph, not a {type(graph).__name__}")
    return graph


def summarise(tables: Tables, marginals: dict[Any, Any], estimator: Any) -> dict[Any, Any]:
    """``estimator(domain, marginal)`` of each node, or its expected value."""
    if estimator == "expected-value":
        estimator = _expected_value
    return {key: estimator(tables.domains[tables.numbers[key]], m) for key, m in marginals.items()}


def _expected_value(domain: Any, marginal: Any) -> Any:
    if domain is None:
        return marginal if isinstance(marginal, float) else float(marginal.mean()[0])
    mean = marginal @ checks.floats("the domain, for an expected value,", domain)
    return float(mean) if np.ndim(mean) == 0 else mean


class Engine(ABC):
    """Evidence maps nodes, or their names, to a value or to a list or dict of weights.

    It holds for one call. Changes to the graph, and to the engine's settings, are followed.
    """

    def __init__(self, graph: FactorGraph, semiring: Any, model: Any, cliques: Any) -> None:
        self.graph, self.semiring, self.model = require_graph(graph), semiring, model
        self._given_cliques = None if cliques is None else [list(clique) for clique in cliques]
        self._lock = threading.RLock()
        self._built_for: object = None

    def marginals(self, evidence: Given = None) -> dict[Any, Any]:
        """Each node's marginal, in the order of its domain, with a total of the semiring's one."""
        return self._ask(evidence, lambda run: run.node_beliefs(), nodes_only=True)

    def marginal(self, node: Any, evidence: Given = None) -> Any:
        """One node's marginal."""
        return self._ask(
            evidence, lambda run: run.node_belief(run.tables.number(node)), nodes_only=True
        )

    def joint(self, nodes: Iterable[Any], evidence: Given = None) -> Any:
        """The marginal of several nodes, with an axis for each in the order given."""
        numbers = [self.graph.tables.number(node) for node in nodes]
        if not numbers or len(set(numbers)) < len(numbers):
            raise ValueError(f"nodes={nodes!r} must be one or more different nodes")
        if len(numbers) == 1:
            return self._ask(evidence, lambda run: run.node_belief(numbers[0]))
        with self._lock:
            belief = self._ask(evidence, lambda run: run.joint_belief(numbers))
            return self._wide_joint(numbers, evidence) if belief is None else belief

    def log_partition(self, evidence: Given = None) -> float:
        """The natural logarithm of ``partition``; in a semiring of logarithms, the total itself."""
        return self._ask(evidence, lambda run: run.log_total())

    def partition(self, evidence: Given = None) -> Any:
        """The semiring's sum over all assignments that agree with the evidence. It may be zero."""
        try:
            return self._ask(evidence, lambda run: run.total())
        except ImpossibleEvidenceError:
            return self._semiring.zero

    def map(self, evidence: Given = None) -> dict[Any, Any]:
        """One best assignment: the largest product, or the smallest in a minimising semiring."""
        return self._ask(
            evidence, lambda run: run.tables.assignment(run.decode(None)[0]), optimising
        )

    def sample(
        self, evidence: Given = None, *, size: int | None = None, random_state: Any = None
    ) -> Any:
        """An assignment drawn in proportion to its product, or a list of ``size`` of them."""
        count = 1 if size is None else checks.integer("size", size, at_least=0)

        def draw(run: Propagation) -> list[dict[Any, Any]]:
            uniform = allocate((count, len(run.tables.keys)), float, "the samples")
            uniform[:] = checks.random_generator(random_state).random(uniform.shape)
            return list(map(run.tables.assignment, run.decode(uniform)))

        samples = self._ask(evidence, draw, summing)
        return samples[0] if size is None else samples

    def estimate(
        self, estimator: Any = "map", evidence: Given = None, *, random_state: Any = None
    ) -> dict[Any, Any]:
        """A value for each node.

        Parameters
        ----------
        estimator
            "map", "sample", "expected-value", or a function of a node's domain and marginal.
        """
        if callable(estimator):
            return summarise(self.graph.tables, self.marginals(evidence), estimator)
        if checks.choice("estimator", estimator, ("map", "sample", "expected-value")) == "map":
            return self.map(evidence)
        if estimator == "sample":
            return dict(self.sample(evidence, random_state=random_state))
        marginals = self._ask(evidence, lambda run: run.node_beliefs(), summing, nodes_only=True)
        if summing(self._semiring).algebra & LOGARITHMIC:
            marginals = {key: np.exp(logs) for key, logs in marginals.items()}
        return summarise(self.graph.tables, marginals, estimator)

    @abstractmethod
    def _prepare(self, tables: Tables) -> None:
        """Do what depends on the structure alone."""

    @abstractmethod
    def _build(self, tables: Tables, semiring: Semiring) -> Propagation: ...

    @abstractmethod
    def _wide_joint(self, nodes: list[int], evidence: Given) -> Any:
        """The marginal of nodes that share no factor."""

    def _settings(self) -> tuple[Any, ...]:
        return self.semiring, self.model

    def _observe(self, run: Propagation, evidence: Evidence, nodes_only: bool) -> Propagation:
        """What answers queries under this evidence, or at least those about single nodes."""
        run.observe(evidence)
        return run

    def _ask(
        self,
        evidence: Given,
        query: Callable[[Propagation], T],
        variant: Callable[[Semiring], Semiring] | None = None,
        *,
        nodes_only: bool = False,
    ) -> T:
        with self._lock:
            run = self._propagation(variant)
            seen = parse_evidence(self.graph.tables, evidence, self._semiring)
            return query(self._observe(run, seen, nodes_only))

    def _propagation(self, variant: Callable[[Semiring], Semiring] | None = None) -> Propagation:
        tables = self.graph.tables
        if self._built_for != (tables, self._settings()):
            self._semiring: Semiring = resolve("semiring", self.semiring, Semiring)
            self._runs: dict[object, Propagation] = {}
            self._built_for = None
            self._prepare(tables)
            self._built_for = tables, self._settings()
        semiring = variant(self._semiring) if variant else self._semiring
        if type(semiring) not in self._runs:
            if isinstance(self._semiring, Boolean) and tables.values is not None:
                tables = replace(tables, values=np.sign(tables.checked_values(self._semiring)))
            self._runs[type(semiring)] = self._build(tables, semiring)
        return self._runs[type(semiring)]

    def _in_c(self, tables: Tables, semiring: Semiring) -> BuiltIn | None:
        """The semiring, if C can run it on these tables."""
        dense = tables.values is not None and self.model in (None, "dense")
        return built_in(semiring) if dense else None

    def _model(self) -> Model | None:
        if self.model is None or callable(self.model):
            return self.model  # type: ignore[no-any-return]
        return MODELS[checks.choice("model", self.model, MODELS)]

    def _cliques(self, tables: Tables) -> list[set[int]] | None:
        if self._given_cliques is None:
            return None
        return [set(map(tables.number, clique)) for clique in self._given_cliques]

    def __getstate__(self) -> dict[str, Any]:
        kept = {k: v for k, v in vars(self).items() if k == "_given_cliques" or k[0] != "_"}
        return kept | {"_built_for": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())
