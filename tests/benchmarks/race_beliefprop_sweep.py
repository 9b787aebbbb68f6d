"""Belief propagation through each way in, from tiny networks and sequences to large ones.

A name reads ``sweep-bp-CALL-INPUT`` or ``sweep-hmm-CALL-EMISSION-SEQUENCESxSTEPS``.
"""

import gzip
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import race_beliefprop as bp
import race_beliefprop_hmm as hmm
from harness import Peer, Race, data_path

ENGINES = "LazyPropagation", "ShaferShenoyInference"
# Other evidence than that of the ``bp-`` races, on which the engine was tuned.
SEED = 7
INFER = """import sys, pyagrum
bn = pyagrum.loadBN(sys.argv[1])
inference = pyagrum.LazyPropagation(bn)
for name in bn.names():
    print(name, inference.posterior(name).tolist())
"""


def plain_file(name):
    """An uncompressed copy, and the folder that keeps it."""
    path, folder = min(data_path("graphs").glob(f"{name}*")), tempfile.TemporaryDirectory()
    copy, data = Path(folder.name, name), path.read_bytes()
    copy.write_bytes(gzip.decompress(data) if path.suffix == ".gz" else data)
    return copy, folder


def read(workload):
    from elefant.beliefprop import read_bif, read_uai

    path = workload[0]
    return lambda: len((read_bif if path.suffix == ".bif" else read_uai)(path).nodes)


def read_by_pyagrum(workload):
    import pyagrum

    path = workload[0]
    return lambda: (pyagrum.loadBN if path.suffix == ".bif" else pyagrum.loadMRF)(str(path)).size()


def command(*words):
    def prepare(workload):
        run = partial(subprocess.run, [*words, workload[0]], capture_output=True, check=True)
        return lambda: run().stdout.count(b"\n")

    return prepare


def question(families):
    """Evidence on a tenth of the nodes, and the middle one of the others."""
    evidence = bp.queries(families, SEED)[0]
    others = sorted(families.keys() - evidence.keys())
    return evidence, others[len(others) // 2]


def query(call, path):
    from elefant.beliefprop import JunctionTree, LoopyBP

    graph, families = bp.load(path)
    states, target = question(families)
    seen = {name: graph[name].domain[state] for name, state in states.items()}

    return {
        "prior": lambda: JunctionTree(graph).marginals(),
        "marginals": lambda: JunctionTree(graph).marginals(seen),
        "marginal": lambda: {target: JunctionTree(graph).marginal(target, seen)},
        "evidence": lambda: JunctionTree(graph).log_partition(seen),
        "loopy": lambda: LoopyBP(graph).marginals(seen),
    }[call]


def query_by_pyagrum(engine, call, path):
    import pyagrum

    bn, families = bp.load_in_pyagrum(path)
    states, target = question(families)

    def ask():
        inference = getattr(pyagrum, engine)(bn)
        inference.setEvidence({} if call == "prior" else states)
        if call == "evidence":
            return np.log(inference.evidenceProbability())
        if call == "marginal":
            inference.setTargets({target})
        inference.makeInference()
        names = [target] if call == "marginal" else families
        return {name: inference.posterior(name).toarray() for name in names}

    return ask


def uai(name):
    return data_path(f"graphs/{name}.uai")


def best_assignment(path):
    from elefant.beliefprop import JunctionTree, read_evidence, read_uai

    return lambda: JunctionTree(read_uai(path)).map(read_evidence(f"{path}.evid"))


def best_assignment_by_toulbar2(path):
    import pytoulbar2

    def solve():
        problem = pytoulbar2.CFN()
        problem.Read(str(path))
        return problem.Solve()[0]

    return solve


def log_product(path, states):
    from elefant.beliefprop import read_uai

    factors = read_uai(path).factors
    return sum(np.log(f.table[tuple(states[node.name] for node in f.nodes)]) for f in factors)


def value(_, result):
    """A number, a function that gives it outside the timed call, or marginals."""
    if isinstance(result, dict):
        return bp.squares(_, result)
    return result() if callable(result) else result


def hidden(call, workload):
    from elefant.beliefprop import HMM

    _, data, start = workload
    model = HMM.from_parameters(**start)
    if call == "score":
        return lambda: model.score(data)
    if call == "sample":
        return lambda: len(model.sample(len(data[0]))[1])
    return lambda: partial(np.std, getattr(model, call)(data[0]))


def hidden_by_hmmlearn(call, workload):
    build, X, lengths = hmm.in_hmmlearn(workload)
    model = build()
    if call == "score":
        return lambda: model.score(X, lengths)
    if call == "sample":
        return lambda: len(model.sample(len(X))[1])
    return lambda: partial(np.std, getattr(model, call)(X))


def race(name, workload, ours, peers, measure, slack, quality=value):
    peers = [Peer(peer, call, (peer.split()[0].lower(),)) for peer, call in peers.items()]
    return Race(f"sweep-{name}", workload, ours, peers, quality, measure, slack)


def network_race(call, name):
    engines = ["LoopyBeliefPropagation"] if call == "loopy" else ENGINES
    if (call, name) == ("prior", "munin1"):
        engines = ENGINES[:1]
    peers = {f"pyAgrum {engine}": partial(query_by_pyagrum, engine, call) for engine in engines}
    measure = "log probability" if call == "evidence" else "mean Σp²"
    workload, ours = partial(bp.network, name), partial(query, call)
    return race(f"bp-{call}-{name}", workload, ours, peers, measure, 1e-4)


def hmm_race(call, kind, count, length):
    ours, theirs = partial(hidden, call), partial(hidden_by_hmmlearn, call)
    if call == "fit":
        ours, theirs = partial(hmm.elefant, True), partial(hmm.hmmlearn, True)
    measure = {"fit": "log likelihood", "score": "log likelihood", "sample": "steps"}
    return race(
        f"hmm-{call}-{kind}-{count}x{length}",
        partial(hmm.sequences, kind, 3, count, length),
        ours,
        {"hmmlearn": theirs},
        measure.get(call, "standard deviation"),
        0.1 if call == "fit" else 1e-6,
    )


MAPS = ["CSP_12", "DBN_11", "Grids_11", "Grids_12", "Pedigree_11", "Promedus_12", "Promedus_24"]
MAPS += ["Segmentation_11"]
FILES = ["asia.bif", "alarm.bif", "pigs.bif", "pathfinder.bif", "Grids_12.uai", "Pedigree_11.uai"]
RACES = [
    *(
        race(f"bp-read-{n}", partial(plain_file, n), read, {"pyAgrum": read_by_pyagrum}, "nodes", 0)
        for n in FILES
    ),
    *(
        race(
            f"bp-infer-{name}",
            partial(plain_file, name),
            command(Path(sys.executable).with_name("elefant"), "infer"),
            {"pyAgrum script": command(sys.executable, "-c", INFER)},
            "lines",
            0,
        )
        for name in ("asia.bif", "pigs.bif")
    ),
    *(
        network_race(call, name)
        for call in ("prior", "marginals", "marginal", "evidence")
        for name in ("asia", "andes", "water", "munin1")
    ),
    *(
        Race(
            f"sweep-bp-map-{name}",
            partial(uai, name),
            best_assignment,
            [Peer("toulbar2", best_assignment_by_toulbar2, ("pytoulbar2",))],
            log_product,
            "log product",
            1e-6,
            higher_is_better=True,
        )
        for name in MAPS
    ),
    *(network_race("loopy", name) for name in ("asia", "alarm")),
    *(
        race(
            f"bp-loopy-{side}x{side}x{k}",
            partial(bp.grid, side, k),
            bp.loopy,
            {"PGMax": bp.loopy_by_pgmax},
            "mean Σp²",
            1e-4,
        )
        for side, k in [(6, 2), (6, 5), (60, 5)]
    ),
    *(
        hmm_race(call, kind, count, length)
        for call, shapes in {
            "fit": [(1, 100), (2000, 10)],
            "score": [(1, 100), (2000, 10), (1, 100_000)],
            "predict": [(1, 100)],
            "predict_proba": [(1, 100), (1, 100_000)],
            "sample": [(1, 100)],
        }.items()
        for kind in ("categorical", "gaussian")
        for count, length in shapes
    ),
]
