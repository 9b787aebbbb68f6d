"""Runs the races whose names start with any of the given words, and prints one table."""

import argparse
import importlib
import importlib.metadata
import json
import os
import subprocess
import sys
from pathlib import Path

from harness import MissingDataError, measure

HERE = Path(__file__).parent
# Some peers are faster when idle threads sleep, so the quick ones are tried both ways.
PASSIVE = {"OPENBLAS_THREAD_TIMEOUT": "4", "OMP_WAIT_POLICY": "passive"}
RETRY_SECONDS = 1.0
COLUMNS = ["race", "fastest peer", "peer", "Elefant", "ratio", "added memory", "quality"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--list", action="store_true", help="only print the names")
    parser.add_argument("--alone", action="store_true", help="run Elefant without its peers")
    parser.add_argument("--contestant", nargs=3, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.contestant:
        return contest(*arguments.contestant)
    chosen = [
        (path.stem, race)
        for path in sorted(HERE.glob("race_*.py"))
        for race in importlib.import_module(path.stem).RACES
        if race.name.startswith(tuple(arguments.names) or "")
    ]
    if not chosen:
        parser.error(f"no race starts with {' or '.join(arguments.names)}")
    if arguments.list:
        return print(*(race.name for _, race in chosen), sep="\n")
    rows = [
        run_race(module, race, [] if arguments.alone else race.peers) for module, race in chosen
    ]
    for row in [COLUMNS, ["---"] * len(COLUMNS), *rows]:
        print("|", " | ".join(row), "|")
    return None


def contest(module, race_name, contestant):
    race = next(race for race in importlib.import_module(module).RACES if race.name == race_name)
    calls = {peer.name: peer.prepare for peer in race.peers} | {"Elefant": race.prepare}
    try:
        result = measure(race, calls[contestant])
    except MissingDataError as error:
        result = {"problem": str(error)}
    print("\n" + json.dumps(result))


def run_race(module, race, peers):
    ours = run_contestant(module, race, "Elefant")
    if "problem" in ours:
        return [race.name, "", "", "", "", "", f"not run: {ours['problem']}"]
    sign = -1 if race.higher_is_better else 1
    finishers = {}
    for peer in peers:
        runs = [run_contestant(module, race, peer.name, peer.requires)]
        if runs[0].get("seconds", RETRY_SECONDS) < RETRY_SECONDS:
            runs.append(run_contestant(module, race, peer.name, peer.requires, PASSIVE))
        good = [
            r
            for r in runs
            if "quality" in r and sign * (r["quality"] - ours["quality"]) <= race.slack
        ]
        if good:
            finishers[peer.name] = min(good, key=lambda run: run["seconds"])
    if not finishers:
        quality = f"{race.measure} {ours['quality']:.6g}"
        return [race.name, "none", "", duration(ours), "", megabytes(ours), quality]
    name, best = min(finishers.items(), key=lambda item: item[1]["seconds"])
    equal = sign * (ours["quality"] - best["quality"]) <= race.slack
    ratio = f"{best['seconds'] / ours['seconds']:.1f}×" if equal else "void: lower quality"
    memory = f"{megabytes(best)} / {megabytes(ours)}"
    quality = f"{race.measure} {best['quality']:.6g} / {ours['quality']:.6g}"
    return [race.name, name, duration(best), duration(ours), ratio, memory, quality]


def run_contestant(module, race, name, requires=(), settings=None):
    command = [*interpreter(requires), __file__, "--contestant", module, race.name, name]
    done = subprocess.run(
        command, env=os.environ | (settings or {}), capture_output=True, text=True
    )
    if done.returncode:
        result = {"problem": (done.stderr.strip().splitlines() or [f"exit {done.returncode}"])[-1]}
    else:
        result = json.loads(done.stdout.splitlines()[-1])
    print(f"{race.name}, {name}: {result}", file=sys.stderr)
    return result


def interpreter(requires):
    """This Python if it has the distributions, and otherwise a cached environment that does."""
    try:
        for name in requires:
            importlib.metadata.version(name)
    except importlib.metadata.PackageNotFoundError:
        wanted = [f"--with={name}" for name in (*requires, "scikit-learn", "pandas")]
        return ["uv", "run", "--quiet", "--isolated", "--no-project", *wanted, "python"]
    return [sys.executable]


def duration(result):
    seconds = result["seconds"]
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{1000 * seconds:.3g} ms"


def megabytes(result):
    return "?" if result["memory"] is None else f"{result['memory'] / 1e6:.0f} MB"


if __name__ == "__main__":
    main()
