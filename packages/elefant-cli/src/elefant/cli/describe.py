"""``elefant describe``."""

import argparse
import inspect
from pathlib import Path
from typing import Any

from elefant.cli.output import print_report
from elefant.core import registry


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("kind", nargs="?", metavar="KIND", help="for a name of several kinds")
    parser.add_argument(
        "subject", metavar="NAME-OR-FILE", help="a registered name, or a model file"
    )
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(arguments: argparse.Namespace) -> None:
    subject = arguments.subject
    if arguments.kind is None and (Path(subject).is_file() or Path(subject).suffix):
        print_report(_describe_file(subject), arguments.json)
        return
    kinds = [arguments.kind] if arguments.kind else _kinds_of(subject)
    reports = [_describe_name(kind, subject) for kind in kinds]
    if arguments.json:
        print_report(reports[0] | ({"also": reports[1:]} if reports[1:] else {}), as_json=True)
        return
    for report in reports:
        description = report.pop("description")
        print_report(report, as_json=False)
        print(f"\n{description}\n")


def _kinds_of(name: str) -> list[str]:
    everything = {kind: registry.names(kind) for kind in registry.kinds()}
    if found := [kind for kind, names in everything.items() if name in names]:
        return found
    # The look-up in the kind with the nearest name explains the failure best.
    from difflib import get_close_matches

    close = get_close_matches(name, [n for names in everything.values() for n in names], 1)
    return [
        next((kind for kind, names in everything.items() if close and close[0] in names), "model")
    ]


def _describe_name(kind: str, name: str) -> dict[str, Any]:
    cls, entry = registry.get(kind, name), registry.entry(kind, name)
    defaults = {
        key: "(required)" if argument.default is argument.empty else argument.default
        for key, argument in inspect.signature(cls).parameters.items()
    }
    return {
        "name": name,
        "kind": kind,
        "class": cls.__name__,
        "distribution": f"{entry.distribution} {entry.version}",
        "parameters": defaults,
        "description": inspect.getdoc(cls) or "",
    }


def _describe_file(path: str) -> dict[str, Any]:
    import numpy as np

    from elefant.cli.prepared_model import load_prepared

    model, preparation, training = load_prepared(path)
    entry = registry.find(type(model))
    report: dict[str, Any] = {} if entry is None else {"name": entry.name, "kind": entry.kind}
    report |= {"class": type(model).__name__, "parameters": model.get_params(deep=False)}
    if hasattr(model, "classes_"):
        report["classes"] = np.asarray(model.classes_).tolist()
    if hasattr(model, "kernel_"):
        report["kernel"] = repr(model.kernel_)
    if preparation.named:
        report["columns"] = {rule["name"]: rule["kind"] for rule in preparation.rules or []}
    if preparation.target is not None:
        report["target"] = preparation.target
    if preparation.factor is not None:
        report["scaled"] = True
    return report | {key: value for key, value in training.items() if key != "model"}
