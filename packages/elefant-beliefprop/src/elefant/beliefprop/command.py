"""``elefant infer``."""

import argparse
import json
from pathlib import Path
from typing import Any

from elefant.beliefprop.bif import read_bif
from elefant.beliefprop.graph import FactorGraph
from elefant.beliefprop.junction_tree import JunctionTree
from elefant.beliefprop.loopy import LoopyBP
from elefant.beliefprop.tables import Tables
from elefant.beliefprop.uai import checked_evidence, read_uai

READERS = {"bif": read_bif, "uai": read_uai}


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    several: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}
    add("network", metavar="NETWORK", help="a BIF or UAI file, gzipped or not")
    add("--evidence", metavar="NAME=VALUE", help="observed values", **several)
    add("--evidence-file", metavar="FILE", help="observed states, in the UAI format")
    add("--query", metavar="NAME", help="print only these nodes", **several)
    add("--map", action="store_true", help="print the most probable assignment")
    add("--loopy", action="store_true", help="approximate, for a graph too wide to solve exactly")
    add("--iterations", type=int, default=1000, metavar="N", help="for --loopy (default 1000)")
    add("--damping", type=float, default=0.5, metavar="D", help="for --loopy (default 0.5)")
    add("--format", choices=READERS, help="if the file's name does not say")
    add("--json", action="store_true", help="print JSON, with the log partition function")


def run(arguments: argparse.Namespace) -> None:
    graph = _read(arguments.network, arguments.format)
    tables = graph.tables
    evidence = _evidence(tables, arguments.evidence, arguments.evidence_file)
    shown = [_node(tables, name) for name in arguments.query] or range(len(tables.keys))
    engine = _engine(graph, arguments)
    results = engine.map(evidence) if arguments.map else engine.marginals(evidence)
    report = {}
    for node in shown:
        key = tables.keys[node]
        values = map(str, tables.domains[node])
        report[str(key)] = (
            results[key] if arguments.map else dict(zip(values, results[key].tolist(), strict=True))
        )
    if arguments.json:
        summary: dict[str, Any] = {"map" if arguments.map else "marginals": report}
        summary["log_partition"] = engine.log_partition(evidence)
        if isinstance(engine, LoopyBP):
            summary["converged"] = engine.converged_
        print(json.dumps(summary))
        return
    for name, result in report.items():
        text = result if arguments.map else "  ".join(f"{v}={p:.6f}" for v, p in result.items())
        print(f"{name}: {text}")


def _read(path: str, form: str | None) -> FactorGraph:
    form = form or Path(path.lower().removesuffix(".gz")).suffix[1:]
    if form not in READERS:
        raise ValueError(f"{path} does not end in .bif or .uai; say which it is with --format")
    return read_bif(path) if form == "bif" else read_uai(path)


def _engine(graph: FactorGraph, arguments: argparse.Namespace) -> JunctionTree | LoopyBP:
    if arguments.loopy:
        return LoopyBP(graph, iterations=arguments.iterations, damping=arguments.damping)
    try:
        return JunctionTree(graph)
    except MemoryError as error:
        raise MemoryError(f"{error}: add --loopy") from error


def _node(tables: Tables, name: str) -> int:
    return tables.number(int(name) if name not in tables.numbers and name.isdecimal() else name)


def _evidence(tables: Tables, pairs: list[str], path: str | None) -> dict[Any, Any]:
    observed = list(checked_evidence(path, tables).items()) if path else []
    for pair in pairs:
        name, equals, text = (part.strip() for part in pair.partition("="))
        if not equals:
            raise ValueError(f"--evidence {pair} must be NAME=VALUE")
        node = _node(tables, name)
        numbered = isinstance(tables.domains[node], range) and text.isdecimal()
        observed.append((node, tables.state(node, int(text) if numbered else text)))
    evidence: dict[Any, Any] = {}
    for node, state in observed:
        key, value = tables.keys[node], tables.domains[node][state]
        if evidence.setdefault(key, value) != value:
            raise ValueError(f"{key} is observed as both {evidence[key]} and {value}")
    return evidence
