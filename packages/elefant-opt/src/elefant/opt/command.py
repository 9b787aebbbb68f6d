"""``elefant solve``."""

import argparse
import contextlib
import csv
import io
import json
import math
import sys
from pathlib import Path
from typing import Any

from elefant.core import Status
from elefant.core.files import replacing, spreadsheet_text
from elefant.opt.mps.reader import read_mps
from elefant.opt.program import QuadraticProgram
from elefant.opt.result import QPResult

ANSWERS = Status.OPTIMAL, Status.INFEASIBLE, Status.UNBOUNDED
NO_ANSWER = 3


def configure(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "The exit status is 0 if the problem was found optimal, infeasible or unbounded, "
        f"{NO_ANSWER} if it is not convex or the solver stopped short, and 1 for an error."
    )
    parser.add_argument("problem", metavar="PROBLEM", help="an MPS or QPS file, gzipped or not")
    parser.add_argument("-o", "--output", metavar="FILE", help="write the optimum here, as CSV")
    parser.add_argument("--tol", type=float, default=1e-8, help="relative error (default 1e-8)")
    parser.add_argument("--max-iter", type=int, metavar="N", help="iterations (default 500)")
    parser.add_argument("--time-limit", type=float, metavar="SECONDS", help="(default none)")
    parser.add_argument("--maximize", action="store_true", help="whatever the file says")
    parser.add_argument("--json", action="store_true", help="print JSON, with the solution")
    parser.add_argument("-v", "--verbose", action="store_true", help="log iterations to stderr")


def run(arguments: argparse.Namespace) -> int:
    program = read_mps(arguments.problem)
    program.maximize |= arguments.maximize
    output = Path(arguments.output) if arguments.output else None
    if output and output.exists() and output.samefile(arguments.problem):
        raise ValueError(f"the output {output} would overwrite the problem")
    settings = {
        key: getattr(arguments, key) for key in ("tol", "max_iter", "time_limit", "verbose")
    }
    with contextlib.redirect_stdout(sys.stderr):
        result = program.solve(**settings)
    summary = _summary(result)
    if arguments.json:
        if result.converged:
            summary["x"] = dict(zip(program.column_names, result.x.tolist(), strict=True))
        print(json.dumps(summary))
    else:
        for key, value in summary.items():
            shown = (
                f"{value:.{10 if key == 'objective' else 2}g}" if type(value) is float else value
            )
            print(f"{key.replace('_', ' ')}: {shown}")
    if output and result.converged:
        _write_solution(output, program, result)
    elif output:
        print(f"elefant: {output} was not written, as there is no optimum", file=sys.stderr)
    return 0 if result.status in ANSWERS else NO_ANSWER


def _summary(result: QPResult) -> dict[str, Any]:
    summary: dict[str, Any] = {"status": result.status}
    if math.isfinite(result.objective):
        summary |= {
            "objective": result.objective,
            "significant_figures": int(result.significant_figures),
            "primal_residual": result.primal_residual,
            "dual_residual": result.dual_residual,
            "gap": result.gap,
        }
    return summary | {"iterations": result.iterations}


def _write_solution(path: Path, program: QuadraticProgram, result: QPResult) -> None:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["kind", "name", "value", "multiplier"])
    parts: list[tuple[str, list[str], Any, Any]] = [
        ("variable", program.column_names, result.x, result.z),
        ("row", program.row_names, program.A @ result.x, result.y),
    ]
    for kind, names, values, multipliers in parts:
        for name, *numbers in zip(names, values.tolist(), multipliers.tolist(), strict=True):
            writer.writerow([kind, spreadsheet_text(name), *numbers])
    with replacing(path) as stream:
        stream.write(text.getvalue().encode())
