"""Exact and loopy inference, and EM, against pyAgrum and PGMax."""

import gzip
import itertools
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from harness import Peer, Race, data_path

NETWORKS = ["alarm", "insurance", "hailfinder", "hepar2", "win95pts", "andes", "pigs"]
NETWORKS += ["pathfinder", "water", "munin1"]
ITERATIONS = 100
EM_ITERATIONS = 5


def network(name):
    """A file, and two sets of evidence on a tenth of its nodes, as state numbers."""
    from elefant.beliefprop import read_bif

    path = next(data_path("graphs").glob(f"{name}.bif*"))
    graph, rng = read_bif(path), np.random.default_rng(0)
    queries = []
    for states in ancestral(graph, 2, rng):
        chosen = rng.permutation(len(states))[: len(states) // 10]
        queries.append({graph.nodes[i].name: int(states[i]) for i in chosen})
    return path, graph, queries


def ancestral(graph, count, rng):
    states, waiting = {}, list(graph.factors)
    while waiting:
        factor = next(f for f in waiting if all(node in states for node in f.nodes[:-1]))
        waiting.remove(factor)
        sums = factor.table[tuple(states[node] for node in factor.nodes[:-1])].cumsum(-1)
        states[factor.nodes[-1]] = (sums < rng.random((count, 1)) * sums[..., -1:]).sum(-1)
    return np.column_stack([states[node] for node in graph.nodes])


def load_in_pyagrum(path):
    import pyagrum

    with tempfile.TemporaryDirectory() as folder:
        plain, data = Path(folder, "network.bif"), path.read_bytes()
        plain.write_bytes(gzip.decompress(data) if path.suffix == ".gz" else data)
        return pyagrum, pyagrum.loadBN(str(plain))


def exact(repeated, workload):
    from elefant.beliefprop import JunctionTree

    _, graph, queries = workload
    turns = itertools.cycle([{k: graph[k].domain[v] for k, v in q.items()} for q in queries])
    if not repeated:
        evidence = next(turns)
        return lambda: JunctionTree(graph).marginals(evidence)
    tree = JunctionTree(graph)
    return lambda: [tree.marginals(next(turns)) for _ in queries][0]  # noqa: RUF015


def exact_by_pyagrum(engine, repeated, workload):
    path, _, queries = workload
    gum, bn = load_in_pyagrum(path)
    names = list(bn.names())

    def query(inference, evidence):
        inference.setEvidence(evidence)
        inference.makeInference()
        return {name: inference.posterior(name).toarray() for name in names}

    if not repeated:
        return lambda: query(getattr(gum, engine)(bn), queries[0])
    inference = getattr(gum, engine)(bn)
    return lambda: [query(inference, evidence) for evidence in queries][0]  # noqa: RUF015


def squares(_, marginals):
    return np.mean([np.square(marginal).sum() for marginal in marginals.values()])


RACES = [
    Race(
        f"bp-{'repeated' if repeated else 'first'}-{name}",
        partial(network, name),
        partial(exact, repeated),
        [
            Peer(f"pyAgrum {engine}", partial(exact_by_pyagrum, engine, repeated), ("pyagrum",))
            for engine in ("LazyPropagation", "ShaferShenoyInference")
        ],
        squares,
        "mean Σp²",
        1e-6,
    )
    for repeated in (False, True)
    for name in NETWORKS
]


def grid(side, k):
    rng, index = np.random.default_rng(0), np.arange(side * side).reshape(side, side)
    pairs = [(index[:, :-1], index[:, 1:]), (index[:-1], index[1:])]
    edges = np.concatenate([np.column_stack([a.ravel(), b.ravel()]) for a, b in pairs])
    return (
        rng.normal(size=(side * side, k)),
        edges,
        -0.5 * np.abs(np.subtract.outer(*[range(k)] * 2)).clip(0, 3),
    )


def loopy(workload):
    from elefant.beliefprop import FactorGraph, LoopyBP

    unary, edges, pairwise = workload
    graph = FactorGraph.pairwise(np.exp(unary), edges, np.exp(pairwise))
    return lambda: LoopyBP(graph, iterations=ITERATIONS, tol=0).marginals()


def loopy_by_pgmax(workload):
    import jax
    import jax.extend

    # PGMax 0.6 looks for this where older versions of JAX had it.
    vars(jax.lib).setdefault("xla_bridge", jax.extend.backend)
    from pgmax import fgraph, fgroup, infer, vgroup

    unary, edges, pairwise = workload
    nodes = vgroup.NDVarArray(num_states=unary.shape[1], shape=(len(unary),))
    graph = fgraph.FactorGraph(variable_groups=nodes)
    pairs = [[nodes[a], nodes[b]] for a, b in edges.tolist()]
    graph.add_factors(
        fgroup.PairwiseFactorGroup(variables_for_factors=pairs, log_potential_matrix=pairwise)
    )
    bp = infer.build_inferer(graph.bp_state, backend="bp")
    start = bp.init(evidence_updates={nodes: unary})

    def marginals(arrays):
        arrays = bp.run(arrays, num_iters=ITERATIONS, damping=0.0, temperature=1.0)
        return infer.get_marginals(bp.get_beliefs(arrays))[nodes]

    compiled = jax.jit(marginals).lower(start).compile()
    return lambda: dict(enumerate(np.asarray(compiled(start))))


RACES += [
    Race(
        f"bp-loopy-{name}",
        partial(grid, side, k),
        loopy,
        [Peer("PGMax", loopy_by_pgmax, ("pgmax",))],
        squares,
        "mean Σp²",
        1e-4,
    )
    for name, side, k in [("ising", 200, 2), ("16-labels", 50, 16)]
]


def incomplete():
    import pandas as pd

    path, graph, _ = network("alarm")
    rng = np.random.default_rng(1)
    columns = zip(graph.nodes, ancestral(graph, 2000, rng).T, strict=True)
    frame = pd.DataFrame({node.name: np.array(node.domain)[states] for node, states in columns})
    return path, graph, frame.mask(rng.random(frame.shape) < 0.2)


def em(workload):
    from elefant.beliefprop import EM, Factor, FactorGraph

    _, graph, frame = workload
    blank = FactorGraph([Factor(factor.nodes) for factor in graph.factors], directed=True)

    def fit():
        model = EM(blank, max_iter=EM_ITERATIONS, tol=0, pseudocount=1, random_state=0).fit(frame)
        return lambda: [factor.table for factor in model.graph_.factors]

    return fit


def em_by_pyagrum(workload):
    path, graph, frame = workload
    gum, bn = load_in_pyagrum(path)

    def table(learnt, nodes):
        cpt = learnt.cpt(nodes[-1].name)
        return cpt.toarray().transpose([cpt.names[::-1].index(node.name) for node in nodes])

    def fit():
        learner = gum.BNLearner(frame.fillna("?"), bn, ["?"])
        learner.useSmoothingPrior(0.1)
        learner.useEM(1e-12)
        learner.EMsetMaxIter(EM_ITERATIONS)
        learnt = learner.learnParameters(bn.dag())
        return lambda: [table(learnt, factor.nodes) for factor in graph.factors]

    return fit


def held_out(workload, tables):
    graph = workload[1]
    states = dict(zip(graph.nodes, ancestral(graph, 5000, np.random.default_rng(2)).T, strict=True))
    pairs = zip(graph.factors, tables(), strict=True)
    return sum(np.log(table[tuple(states[node] for node in f.nodes)]).mean() for f, table in pairs)


RACES.append(
    Race(
        "bp-em-alarm",
        incomplete,
        em,
        [Peer("pyAgrum", em_by_pyagrum, ("pyagrum",))],
        held_out,
        "held-out log likelihood",
        0.1,
        higher_is_better=True,
    )
)
