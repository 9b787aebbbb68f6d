"""Finds the command, runs it, and turns any failure into one line."""

import argparse
import gc
import io
import os
import sys
import warnings
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, NoReturn

from elefant.cli.deferred import defer
from elefant.core import registry

# scikit-learn and SciPy import these, for half of the start-up time.
SELDOM_USED = ("asyncio", "numpy.f2py", "numpy.testing", "pandas", "scipy.special", "scipy.stats")
EXPECTED = (ValueError, TypeError, LookupError, MemoryError, OSError, ImportError)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: error: {message} (see {self.prog} --help)\n")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the program, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Labels come out as they went in, whatever the locale.
        sys.stdout.reconfigure(encoding="utf-8")
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            return _dispatch(list(sys.argv[1:] if argv is None else argv))
        except KeyboardInterrupt:
            _say("interrupted")
            return 130
        except BrokenPipeError:
            # The reader has seen enough. Python would complain again as it flushed at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return 141
        except Exception as error:
            if os.environ.get("ELEFANT_TRACEBACK"):
                raise
            _say(f"error: {_describe(error)}")
            return 1


def program() -> NoReturn:
    """``main`` as a process of its own."""
    # Importing scikit-learn makes very many objects, which Python would keep searching for cycles,
    # both meanwhile and as it exits.
    gc.set_threshold(50_000)
    for name in SELDOM_USED:
        defer(name)
    status = main()
    gc.freeze()
    sys.exit(status)


def _dispatch(words: list[str]) -> int:
    summaries = registry.commands()
    if not words or words[0].startswith("-"):
        overview = _Parser("elefant", description="Kernel methods and probabilistic inference.")
        overview.add_argument("--version", action="version", version=version("elefant-cli"))
        commands = overview.add_subparsers(title="commands", metavar="COMMAND", required=True)
        for name, summary in summaries.items():
            commands.add_parser(name, help=summary)
        overview.parse_args(words)
    # Only the chosen command is imported, so that the program starts quickly.
    command = registry.command(words[0])
    parser = _Parser(f"elefant {words[0]}", description=summaries[words[0]])
    command.configure(parser)
    return int(command.run(parser.parse_args(words[1:])) or 0)


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, EXPECTED) and str(error):
        return str(error)
    return f"{type(error).__name__}: {error} (set ELEFANT_TRACEBACK=1 for details)"


def _show_warning(message: Warning | str, *where: Any, **more: Any) -> None:
    _say(f"warning: {message}")


def _say(message: str) -> None:
    print("elefant:", *message.split(), file=sys.stderr)
