"""Loopy belief propagation (Murphy, Weiss and Jordan 1999)."""

import warnings
from collections.abc import Iterable
from typing import Any

import numpy as np

from elefant.beliefprop.clique_graph import CliqueGraph
from elefant.beliefprop.engine import Engine, Given
from elefant.beliefprop.errors import ConvergenceWarning
from elefant.beliefprop.evidence import Evidence
from elefant.beliefprop.field import Field, Schedule
from elefant.beliefprop.graph import FactorGraph
from elefant.beliefprop.propagation import Propagation
from elefant.beliefprop.tables import Tables
from elefant.core import Semiring, checks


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

    Attributes
    ----------
    converged_, n_iter_, history_
        Of the last query. ``history_["change"]`` is the largest change at each sweep.
    """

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
    ) -> None:
        super().__init__(graph, semiring, model, cliques)
        self.iterations, self.tol, self.damping, self.schedule = iterations, tol, damping, schedule
        self._propagation()

    def _settings(self) -> tuple[Any, ...]:
        return *super()._settings(), self.iterations, self.tol, self.damping, self.schedule

    def _prepare(self, tables: Tables) -> None:
        self._schedule = Schedule(
            checks.integer("iterations", self.iterations, at_least=1),
            checks.number("tol", self.tol, at_least=0),
            checks.number("damping", self.damping, at_least=0, below=1),
            checks.choice("schedule", self.schedule, ("parallel", "sequential")) == "sequential",
        )

    def _build(self, tables: Tables, semiring: Semiring) -> Propagation:
        if self._given_cliques is None and (known := self._in_c(tables, semiring)):
            return Field(tables, known, self._schedule)
        return CliqueGraph(tables, semiring, self._model(), self._schedule, self._cliques(tables))

    def _observe(self, run: Propagation, evidence: Evidence) -> None:
        assert isinstance(run, Field | CliqueGraph)
        run.observe(evidence)
        self.converged_ = run.changes[-1] <= self.tol
        self.n_iter_ = len(run.changes)
        self.history_ = {"change": np.array(run.changes)}
        if self.tol and not self.converged_:
            warnings.warn(
                f"messages still change by {run.changes[-1]:.2g} after {self.n_iter_} iterations; "
                'try more iterations, damping=0.5 or schedule="sequential"',
                ConvergenceWarning,
                stacklevel=4,
            )

    def _wide_joint(self, nodes: list[int], evidence: Given) -> Any:
        names = [self.graph.tables.keys[node] for node in nodes]
        raise ValueError(f"no factor or clique holds all of {names}; add one, or use JunctionTree")
