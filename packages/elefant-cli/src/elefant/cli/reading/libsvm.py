"""Reads LIBSVM text: a label, then ``index:value`` pairs."""

import io
import re

import numpy as np

from elefant.cli.reading.data import Matrix
from elefant.core.checks import Array
from elefant.core.data import Data, as_vectors

_LINE = re.compile(r"[ \t]*([^\s:#]+[ \t]+)?(qid:\d+[ \t]+)?\d+:[-+]?[\w.][^\s:]*(\s|$)")
_DATA_LINE = re.compile(r"^[ \t]*[^\s#].*", re.MULTILINE)


def looks_like_libsvm(text: str) -> bool:
    """Whether most early lines are a label at most, and then nothing but pairs."""
    lines = [line.partition("#")[0] for line in _DATA_LINE.findall(text[: 1 << 18])][:200]
    paired = [line.split() for line in lines if len(line.split()) > 1 or ":" in line]
    fitting = [
        all(":" in word for word in words[1:]) and _LINE.match(" ".join(words)) for words in paired
    ]
    dated = any(re.search(r"\d[-/.]\d+[-/.]\d|,.*,", words[0]) for words in paired)
    return 2 * sum(map(bool, fitting)) > len(fitting) and not dated


def read_libsvm(source: str, text: str) -> Matrix:
    """Indices are kept as they are, as one file cannot tell whether they count from 0 or 1."""
    labelled = ":" not in _DATA_LINE.findall(text[: 1 << 18])[0].split()[0]
    if not labelled:
        text = _DATA_LINE.sub(r"0 \g<0>", text)
    try:
        X, y = _parse(text)
    except (ValueError, OverflowError) as error:
        lines = text.split("\n")
        number = _first_bad_line(lines)
        raise ValueError(f"{source}, line {number}: {_reason(lines[number - 1], error)}") from error
    return Matrix(source, X, y if labelled else None, indexed=True)


def _parse(text: str) -> tuple[Data, Array]:
    from sklearn.datasets import load_svmlight_file

    X, y = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    if not (np.isfinite(y).all() and np.isfinite(X.data).all()):
        raise ValueError("it holds NaN or infinity")
    return as_vectors(X), y


def _first_bad_line(lines: list[str]) -> int:
    """By halving, as the parser does not say."""
    good, bad = 0, len(lines)
    while bad - good > 1:
        middle = (good + bad) // 2
        try:
            _parse("\n".join(lines[good:middle]))
            good = middle
        except (ValueError, OverflowError):
            bad = middle
    return bad


def _reason(line: str, error: Exception) -> str:
    try:
        _parse(line)
    except (ValueError, OverflowError) as own:
        error = own
    return f"{line[:40]!r} is not a numeric label followed by index:value pairs ({error})"
