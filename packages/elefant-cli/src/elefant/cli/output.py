"""What the commands print and write."""

import argparse
import csv
import io
import json
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from elefant.core.checks import Array
from elefant.core.files import replacing, spreadsheet_text


def note(message: str) -> None:
    """Tell the user what was inferred, apart from the results."""
    # One write, so that the lines of several ranks do not mix.
    sys.stderr.write(f"{message}\n")


def note_on(rank: int) -> Callable[[str], None]:
    """``note`` for what every rank would say: only the first does."""
    return note if rank == 0 else lambda message: None


def check_destination(path: str | None, *inputs: str) -> None:
    """Refuse, before any work, a path that cannot be written or that would replace an input."""
    if path is None:
        return
    target = Path(path)
    if target.is_dir():
        raise IsADirectoryError(f"cannot write {path}: it is a folder")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {target.parent}")
    if target.is_file() and any(Path(p).is_file() and target.samefile(p) for p in inputs):
        raise ValueError(f"cannot write {path}: it is one of the inputs")


def add_table_arguments(parser: argparse.ArgumentParser) -> None:
    """The flags of a command that writes a row for each input row."""
    parser.add_argument("-o", "--output", metavar="FILE", help="write here, not to standard output")
    parser.add_argument("--json", action="store_true", help="write a list for each column, not CSV")


def write_table(columns: Mapping[str, Array], path: str | None, as_json: bool) -> None:
    """Write columns as CSV, in which text that a spreadsheet would run is kept as text."""
    if as_json:
        text = json.dumps({name: values.tolist() for name, values in columns.items()}) + "\n"
    else:
        buffer = io.StringIO()
        writer = csv.writer(buffer, lineterminator="\n")
        writer.writerow(map(spreadsheet_text, columns))
        writer.writerows(zip(*map(_cells, columns.values()), strict=True))
        text = buffer.getvalue()
    if path is None:
        sys.stdout.write(text)
        return
    with replacing(path) as stream:
        stream.write(text.encode())


def print_report(report: Mapping[str, Any], as_json: bool) -> None:
    """Print figures one to a line, each beside its baseline if there is one."""
    if as_json:
        print(json.dumps(report, default=repr))
        return
    baseline = report.get("baseline", {})
    for key, value in report.items():
        if key == "baseline":
            continue
        if isinstance(value, Mapping):
            print(f"{key}:", *(f"  {name}: {_shown(v)}" for name, v in value.items()), sep="\n")
        else:
            beside = f" (baseline {_shown(baseline[key])})" if key in baseline else ""
            print(f"{key}: {_shown(value)}{beside}")


def _shown(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1000 else f"{value:.6g}"
    return ", ".join(map(str, value)) if isinstance(value, list) else str(value)


def _cells(values: Array) -> list[Any]:
    if values.dtype.kind in "biu":
        return list(values.tolist())
    if values.dtype.kind == "f":
        return [repr(value).removesuffix(".0") for value in values.tolist()]
    distinct, positions = np.unique(values.astype(str), return_inverse=True)
    return list(np.array([spreadsheet_text(text) for text in distinct.tolist()], object)[positions])
