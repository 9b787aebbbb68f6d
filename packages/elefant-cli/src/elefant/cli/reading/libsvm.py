"""Reads LIBSVM text: a label, then ``index:value`` pairs.

scikit-learn's reader is no faster, cannot name a bad line, and takes a fifth of a second to import.
"""

import re

import numpy as np

from elefant.cli.reading.data import Matrix
from elefant.core import checks

_LINE = re.compile(r"[ \t]*([^\s:#]+[ \t]+)?(qid:\d+[ \t]+)?\d+:[-+]?[\w.][^\s:]*(\s|$)")
_DATA_LINE = re.compile(r"^[ \t]*[^\s#].*", re.MULTILINE)
_IGNORED = re.compile(r"#.*|(?<!\S)qid:[0-9]++(?!\S)")
_NUMBER = r"[-+]?+(?:(?:[0-9]++\.?+[0-9]*+|\.[0-9]++)(?:[eE][-+]?+[0-9]++)?+|(?ai:nan|inf))"
_ROWS = re.compile(rf"(?:[ \t]*+(?:{_NUMBER}(?:[ \t]++[0-9]{{1,10}}+:{_NUMBER})*+[ \t]*+)?+\n)*+")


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
    from scipy.sparse import csr_array

    labelled = ":" not in _DATA_LINE.findall(text[: 1 << 18])[0].split()[0]
    plain = _IGNORED.sub("", text) if "#" in text or "qid" in text else text
    plain = (plain if labelled else _DATA_LINE.sub(r"0 \g<0>", plain)) + "\n"

    def fault(line: int | np.integer, problem: str) -> ValueError:
        found = text.split("\n")[line][:40]
        return ValueError(f"{source}, line {line + 1}: {found!r} {problem}")

    if (end := _ROWS.match(plain).end()) < len(plain):  # type: ignore[union-attr]
        raise fault(
            plain.count("\n", 0, end), "is not a numeric label followed by index:value pairs"
        )
    lengths = np.array([line.count(":") if line.strip() else -1 for line in plain.split("\n")])
    lines = np.flatnonzero(lengths >= 0)
    starts = np.concatenate([[0], lengths[lines].cumsum()])
    numbers = np.fromstring(plain.replace(":", " "), sep=" ")
    labels = 2 * starts[:-1] + np.arange(len(lines))
    if not checks.all_finite(numbers):
        row = labels.searchsorted(np.isfinite(numbers).argmin(), "right") - 1
        raise fault(lines[row], "holds NaN or infinity")
    pairs = np.delete(numbers, labels)
    indices = pairs[::2].astype(np.int64)
    shape = len(lines), int(indices.max(initial=0)) + 1
    X = csr_array((pairs[1::2].copy(), indices, starts.copy()), shape)
    X.sum_duplicates()
    if X.nnz < starts[-1]:
        raise fault(lines[np.argmax(X.indptr != starts) - 1], "gives one index twice")
    return Matrix(source, X, numbers[labels] if labelled else None, indexed=True)
