"""Learning potentials from incomplete observations (Dempster, Laird and Rubin 1977).

The E-step sums each factor's belief given each observation. The M-step normalises those counts in
a directed graph. Otherwise it is iterative proportional fitting (Jiroušek and Přeučil 1995), each
step of which raises the expected likelihood, whether or not the graph is decomposable.
"""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np

from elefant.beliefprop.engine import require_graph
from elefant.beliefprop.errors import ImpossibleEvidenceError, record_stop
from elefant.beliefprop.field import Field, Schedule
from elefant.beliefprop.graph import FactorGraph
from elefant.beliefprop.nodes import Factor
from elefant.beliefprop.observations import distinct_rows, state_matrix
from elefant.beliefprop.plan import Layout
from elefant.beliefprop.program import Program
from elefant.beliefprop.semirings import BuiltIn, MaxProduct, SumProduct, built_in
from elefant.beliefprop.tables import Tables
from elefant.core import Semiring, checks
from elefant.core.checks import Array
from elefant.core.component import resolve
from elefant.core.memory import fits_in_memory
from elefant.core.progress import progress
from elefant.core.threads import parallel_map, spans, thread_count

Run = Program | Field
LOOPY = Schedule(iterations=200, tol=1e-9, damping=0.3, sequential=True)
# With fewer table entries than this in an E-step, threads cost more than they save.
THREADED_ENTRIES = 1_000_000


@dataclass(eq=False, repr=False)
class EM:
    """Fits every potential of a graph, which is itself left as it is.

    Parameters
    ----------
    graph
        Its potentials are the start, and their zeros stay zero. Unknown ones start at random.
    semiring
        "sum-product", or "max-product" to complete each observation with its best values.
    engine
        "junction-tree", or "loopy" for a graph too wide for that.
    tol
        It stops once the log likelihood gains less than this for each observation; with 0, never
        before ``max_iter``.
    pseudocount
        Imagined observations, spread evenly over each table. They keep unseen values possible.

    Attributes
    ----------
    graph_
        The fitted graph, on the same nodes.
    log_likelihood_, history_, n_iter_, converged_, status_
        ``history_["log likelihood"]`` starts with that of the starting potentials.
    """

    graph: FactorGraph
    semiring: Any = "sum-product"
    _: KW_ONLY
    engine: str = "junction-tree"
    max_iter: int = 200
    tol: float = 1e-6
    pseudocount: float = 0.0
    random_state: Any = 0
    verbose: bool = False

    def __post_init__(self) -> None:
        require_graph(self.graph)

    def fit(self, observations: Any, sample_weight: Any = None) -> Self:
        """Learn from a list of dicts, a dict of columns or a DataFrame.

        A value is missing if it is absent, None or NaN.
        """
        max_iter = checks.integer("max_iter", self.max_iter, at_least=1)
        tol = checks.number("tol", self.tol, at_least=0)
        pseudocount = checks.number("pseudocount", self.pseudocount, at_least=0)
        tables = self._start()
        values = tables.checked_values(SumProduct())
        states = state_matrix(tables, observations)
        weights = checks.sample_weights(sample_weight, len(states))
        states, weights, positions = distinct_rows(states, weights)
        model, workers = self._runs(tables, len(states))
        prior = np.repeat(pseudocount / tables.table_sizes, tables.table_sizes)
        history: list[float] = []
        with progress(self.verbose, "EM", max_iter) as advance:
            while True:
                counts, logs = _expect(workers, values, states, weights)
                if np.isneginf(logs).any():
                    raise ImpossibleEvidenceError(
                        f"observation {positions[logs.argmin()]} is impossible under the potentials"
                    )
                model.load(values)
                model.observe({})
                history.append(float(weights @ (logs - model.log_total())))
                gain = abs(history[-1] - history[-2]) if len(history) > 1 else np.inf
                converged = bool(gain < tol * weights.sum())
                if converged or len(history) > max_iter:
                    break
                if self.graph.directed:
                    values = _conditional(tables, counts + prior, values)
                else:
                    values = _fit_proportions(model, counts + prior, values)
                advance(log_likelihood=history[-1])
        self._finish(tables, values, history)
        record_stop(self, converged, "raise max_iter")
        return self

    def _start(self) -> Tables:
        rng, factors = checks.random_generator(self.random_state), self.graph.factors
        starts = [
            rng.uniform(0.5, 1.5, f.table.shape)
            if f.potential is None
            else checks.floats(f"the potential of {f}", f.table)
            for f in factors
        ]
        tables = self.graph.tables.with_values(np.concatenate(starts, axis=None))
        if not self.graph.directed:
            return tables
        self.graph.require_network()
        values = tables.checked_values(SumProduct())
        return tables.with_values(_conditional(tables, values, values))

    def _runs(self, tables: Tables, rows: int) -> tuple[Run, list[Run]]:
        """One run for the model's own marginals, and one for each thread of the E-step."""
        semiring = resolve("semiring", self.semiring, Semiring)
        if type(built_in(semiring)) not in (SumProduct, MaxProduct):
            raise ValueError(f"semiring={self.semiring!r} must be sum-product or max-product")
        assert isinstance(semiring, BuiltIn)
        if checks.choice("engine", self.engine, ("junction-tree", "loopy")) == "loopy":
            return Field(tables, SumProduct(), LOOPY), [Field(tables, semiring, LOOPY)]
        plan = Layout(tables).plan
        threads = thread_count() if rows * plan.c.memory > THREADED_ENTRIES else 1
        if not fits_in_memory(8 * plan.c.memory * (threads + 1)):
            threads = 1
        workers: list[Run] = [Program(tables, plan, semiring) for _ in range(threads)]
        return Program(tables, plan, SumProduct()), workers

    def _finish(self, tables: Tables, values: Array, history: list[float]) -> None:
        pieces = zip(self.graph.factors, np.split(values, tables.table_starts[1:]), strict=True)
        factors = [Factor(f.nodes, piece.reshape(f.table.shape)) for f, piece in pieces]
        self.graph_ = FactorGraph(factors, self.graph.nodes, directed=self.graph.directed)
        self.history_ = {"log likelihood": np.array(history)}
        self.log_likelihood_, self.n_iter_ = history[-1], len(history) - 1


def _expect(
    workers: list[Run], values: Array, states: Array, weights: Array
) -> tuple[Array, Array]:
    def share(task: tuple[Run, slice]) -> tuple[Array, Array]:
        run, rows = task
        run.load(values)
        if isinstance(run, Program) and isinstance(run.semiring, SumProduct):
            return run.expected_counts(states[rows], weights[rows])
        return _expect_by_row(run, values, states[rows], weights[rows])

    shares = spans(len(states), -(-len(states) // len(workers)))
    counts, logs = zip(*parallel_map(share, list(zip(workers, shares, strict=False))), strict=True)
    return np.sum(counts, axis=0), np.concatenate(logs)


def _expect_by_row(run: Run, values: Array, states: Array, weights: Array) -> tuple[Array, Array]:
    counts, logs = np.zeros(len(values)), np.full(len(states), -np.inf)
    for row, seen in enumerate(states.tolist()):
        try:
            run.observe({node: state for node, state in enumerate(seen) if state >= 0})
            if isinstance(run.semiring, MaxProduct):
                entries = run.tables.table_starts + run.tables.entries(run.decode(None)[0])
                counts[entries] += weights[row]
                with np.errstate(divide="ignore"):
                    logs[row] = np.log(values[entries]).sum()
            else:
                counts += weights[row] * run.factor_beliefs()
                logs[row] = run.log_total()
        except ImpossibleEvidenceError:
            break
    return counts, logs


def _conditional(tables: Tables, counts: Array, old: Array) -> Array:
    """Counts normalised over each factor's last node. Parents never seen keep their old row."""
    widths = tables.sizes[tables.scopes[tables.scope_starts[1:] - 1]]
    lengths = np.repeat(widths, tables.table_sizes // widths)
    counts = np.where(old > 0, counts, 0)
    totals = np.repeat(np.add.reduceat(counts, lengths.cumsum() - lengths), lengths)
    return np.asarray(np.divide(counts, totals, out=old.copy(), where=totals > 0))


def _fit_proportions(model: Run, counts: Array, values: Array) -> Array:
    """One pass, which matches each factor's marginal to its counts in turn."""
    tables, values = model.tables, values.copy()
    for factor, (start, size) in enumerate(
        zip(tables.table_starts, tables.table_sizes, strict=True)
    ):
        own = slice(start, start + size)
        model.observe({})
        belief = model.factor_belief(factor).ravel()
        table = np.divide(values[own] * counts[own], belief, out=np.zeros(size), where=belief > 0)
        values[own] = table / table.max()
        model.load(values, slice(factor, factor + 1))
    return values
