"""Loopy belief propagation (Murphy, Weiss and Jordan 1999)."""

import functools
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from typing import Any, TypeVar, cast

import numpy as np

from elefant.beliefprop.clique_graph import CliqueGraph
from elefant.beliefprop.engine import Engine, Given
from elefant.beliefprop.errors import record_stop
from elefant.beliefprop.evidence import Evidence, parse_evidence
from elefant.beliefprop.field import Field, Schedule
from elefant.beliefprop.graph import FactorGraph
from elefant.beliefprop.propagation import Propagation
from elefant.beliefprop.spread.cliques import SpreadCliques
from elefant.beliefprop.spread.fields import SpreadField
from elefant.beliefprop.spread.partition import Region, automatic_partition, checked_partition
from elefant.beliefprop.tables import Tables, starts_of
from elefant.core import Semiring, checks
from elefant.core.checks import Array
from elefant.core.ranks import ALONE, Ranks, together
from elefant.core.sameness import digest, require_same

F = TypeVar("F", bound=Callable[..., Any])
Spread = SpreadField | SpreadCliques

# What must be the same on every rank.
COMMON = ("semiring", "iterations", "tol", "damping", "schedule", "synchronous", "root")


class _AnsweredElsewhere(Exception):
    """Ends a query on a rank that has done its part, and is not the root."""


def _over_ranks(query: F) -> F:
    """The query, made by all ranks together and answered on the root."""

    @functools.wraps(query)
    def method(self: "LoopyBP", *arguments: Any, **options: Any) -> Any:
        if self.comm is None:
            return query(self, *arguments, **options)
        with self._lock:
            if self._ranks is not ALONE:
                return query(self, *arguments, **options)
            with self._together() as ranks, suppress(_AnsweredElsewhere):
                result = query(self, *arguments, **options)
                return result if ranks.size == 1 or ranks.rank == self.root else None
            return None

    return cast(F, method)


class LoopyBP(Engine):
    """Approximate inference on any graph; exact on a tree, once it has converged.

    ``log_partition`` is the Bethe estimate. ``map`` and ``sample`` decide one node at a time,
    given the nodes before it.

    Parameters
    ----------
    iterations, tol
        It stops after that many sweeps, or once no message changes by ``tol``; with 0, never early.
    damping
        The share of the old message in the new, from 0 to below 1.
    schedule
        "parallel", or "sequential": new messages are used at once, forwards and backwards in turn.
    cliques
        Pass messages between these lists of nodes, which hold every factor.
    semiring, model
        As for ``JunctionTree``.
    comm
        An mpi4py communicator. All ranks then give the same graph, and make the same calls.
    placement
        The rank of each factor, or of each of ``cliques``. None cuts the graph automatically.
    synchronous
        Whether a rank waits for its neighbours' messages, or carries on without late ones.
    root
        The rank that gets the results. Queries return None on the others.

    Attributes
    ----------
    converged_, status_, n_iter_, history_
        Of the last query. ``history_["change"]`` is the largest change at each sweep.
    """

    converged_: bool
    _ranks: Ranks = ALONE

    def __init__(
        self,
        graph: FactorGraph,
        semiring: Any = "sum-product",
        *,
        iterations: int = 100,
        tol: float = 1e-6,
        damping: float = 0.0,
        schedule: str = "parallel",
        cliques: Iterable[Iterable[Any]] | None = None,
        model: Any = None,
        comm: Any = None,
        placement: Any = None,
        synchronous: bool = True,
        root: int = 0,
    ) -> None:
        super().__init__(graph, semiring, model, cliques)
        self.iterations, self.tol, self.damping, self.schedule = iterations, tol, damping, schedule
        self.comm, self.placement, self.synchronous, self.root = comm, placement, synchronous, root
        with nullcontext() if comm is None else self._together():
            self._propagation()

    marginals = _over_ranks(Engine.marginals)
    marginal = _over_ranks(Engine.marginal)
    joint = _over_ranks(Engine.joint)
    log_partition = _over_ranks(Engine.log_partition)
    partition = _over_ranks(Engine.partition)
    map = _over_ranks(Engine.map)
    sample = _over_ranks(Engine.sample)
    estimate = _over_ranks(Engine.estimate)

    def own_marginals(self, evidence: Given = None) -> dict[Any, Any]:
        """On every rank, the marginals of its share of the nodes. Nothing goes to the root."""
        with self._lock, self._together():
            run = self._propagation()
            self._run(run, parse_evidence(self.graph.tables, evidence, self._semiring))
            return run.own_beliefs() if isinstance(run, Spread) else run.node_beliefs()

    @contextmanager
    def _together(self) -> Iterator[Ranks]:
        with together(self.comm) as ranks:
            self._ranks = ranks
            try:
                yield ranks
            finally:
                self._ranks = ALONE

    def _settings(self) -> tuple[Any, ...]:
        own = *super()._settings(), self.iterations, self.tol, self.damping, self.schedule
        if (ranks := self._ranks) is ALONE:
            return own
        return *own, ranks.rank, ranks.size, self.synchronous, self.root, id(self.placement)

    def _prepare(self, tables: Tables) -> None:
        self._schedule = Schedule(
            checks.integer("iterations", self.iterations, at_least=1),
            checks.number("tol", self.tol, at_least=0),
            checks.number("damping", self.damping, at_least=0, below=1),
            checks.choice("schedule", self.schedule, ("parallel", "sequential")) == "sequential",
            bool(checks.choice("synchronous", self.synchronous, (True, False))),
        )
        if self._ranks.size > 1:
            checks.integer("root", self.root, at_least=0, at_most=self._ranks.size - 1)
            self._homes = self._find_homes(tables)
            structure = tables.sizes, tables.scope_starts, tables.scopes, tables.values
            self._digests = {"graph": digest(structure), "placement": digest(self._homes)}

    def _find_homes(self, tables: Tables) -> Array:
        """The rank of each factor, or of each given clique."""
        size, cliques = self._ranks.size, self._cliques(tables)
        if self.placement is not None:
            counted = (
                (tables.factor_count, "factor") if cliques is None else (len(cliques), "clique")
            )
            return checked_partition(self.placement, *counted, size)
        if cliques is not None:
            scopes = np.array([node for clique in cliques for node in sorted(clique)], np.int64)
            starts = starts_of([len(clique) for clique in cliques])
            tables = replace(tables, scopes=scopes, scope_starts=starts, table_starts=starts[:-1])
        return automatic_partition(tables, size)

    def _build(self, tables: Tables, semiring: Semiring) -> Propagation:
        ranks, cliques = self._ranks, self._cliques(tables)
        if cliques is None and (known := self._in_c(tables, semiring)):
            if ranks.size == 1:
                return Field(tables, known, self._schedule)
            region = Region.of(tables, self._homes, ranks.rank, ranks.size)
            return SpreadField(tables, known, self._schedule, region)
        arguments = tables, semiring, self._model(), self._schedule, cliques
        if ranks.size == 1:
            return CliqueGraph(*arguments)
        run = SpreadCliques(*arguments)
        run.place(self._homes, ranks.rank, of_cliques=cliques is not None)
        return run

    def _observe(self, run: Propagation, evidence: Evidence, nodes_only: bool) -> Propagation:
        self._run(run, evidence)
        if not isinstance(run, Spread):
            return run
        collected: Propagation | None = run.collect(self.root, nodes_only)
        if collected is None:
            raise _AnsweredElsewhere
        return collected

    def _run(self, run: Propagation, evidence: Evidence) -> None:
        assert isinstance(run, Field | CliqueGraph)
        if isinstance(run, Spread):
            settings = {name: getattr(self, name) for name in COMMON}
            require_same(self._ranks, settings | self._digests | {"evidence": evidence})
            run.ranks = self._ranks
        run.observe(evidence)
        self.n_iter_ = len(run.changes)
        self.history_ = {"change": np.array(run.changes)}
        advice = (
            f"messages still change by {run.changes[-1]:.2g}, so try more iterations, damping=0.5 "
            'or schedule="sequential"'
        )
        record_stop(self, run.changes[-1] <= self.tol, advice, stacklevel=7)

    def _wide_joint(self, nodes: list[int], evidence: Given) -> Any:
        names = [self.graph.tables.keys[node] for node in nodes]
        raise ValueError(f"no factor or clique holds all of {names}; add one, or use JunctionTree")

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"comm": None}
