"""Finds the headings of an MPS file, and the lines under each."""

from itertools import pairwise

import numpy as np

from elefant.core.checks import Array
from elefant.opt.mps.text import Lines, MPSError

SECTIONS = "NAME", "OBJSENSE", "OBJNAME", "ROWS", "COLUMNS", "RHS", "RANGES", "BOUNDS", "QSECTION"
KEYWORDS = {name: name for name in (*SECTIONS, "ENDATA")}
KEYWORDS |= {"OBJSENS": "OBJSENSE", "QUADOBJ": "QSECTION", "QMATRIX": "QSECTION"}
IS_LETTER = np.array([bytes([byte]).isalpha() for byte in range(256)])


class Sections:
    """The lines of each section, however many times it is opened."""

    def __init__(self, lines: Lines) -> None:
        self._lines = lines
        self._spans: dict[str, list[Array]] = {name: [] for name in SECTIONS}
        self._titles: dict[str, list[int]] = {name: [] for name in SECTIONS}
        headings = [*_headings(lines).tolist(), len(lines)]
        if headings[0]:
            raise _no_section(lines, 0)
        for at, end in pairwise(headings):
            word, *rest = lines.line(at)
            name = KEYWORDS.get(word.upper())
            if name is None or (rest and name not in ("NAME", "OBJSENSE", "OBJNAME", "QSECTION")):
                raise _no_section(lines, at)
            if name == "ENDATA":
                return
            if name == "NAME" and end > at + 1:
                raise _no_section(lines, at + 1)
            self._titles[name] += [at] * bool(rest)
            self._spans[name].append(np.arange(at + 1, end))
        raise MPSError("there is no ENDATA line, so the file may be cut short")

    def __getitem__(self, name: str) -> Lines:
        spans = self._spans[name]
        return self._lines[np.concatenate(spans) if spans else slice(0)]

    def titles(self, name: str) -> list[tuple[str, int]]:
        """What follows each of a section's headings on its line, and that line's number."""
        lines = self._lines
        return [(" ".join(lines.line(at)[1:]), int(lines.number[at])) for at in self._titles[name]]

    def setting(self, name: str, default: str) -> tuple[str, int]:
        """The value of a section that has one, after its heading or below, and the line of that."""
        lines, parts = self[name], self.titles(name)
        parts += [(" ".join(lines.line(at)), int(lines.number[at])) for at in range(len(lines))]
        return (" ".join(text for text, _ in parts), parts[-1][1]) if parts else (default, 0)


def _headings(lines: Lines) -> Array:
    """The lines that open a section, or seem to. After COLUMNS, a name may be a keyword too."""
    lone = (lines.count == 1).nonzero()[0]
    words = [word.upper() for word in lines.spell(lines.field(0)[lone])]
    body = lone[words.index("COLUMNS")] if "COLUMNS" in words else len(lines)
    opens = (lines.count <= 2) & IS_LETTER[lines.margin]
    opens[:body] = lines.translate(
        lines[:body].field(0), lambda word: word.upper() in KEYWORDS, bool
    )
    opens[lone] |= np.array([word in KEYWORDS for word in words], bool)
    return np.asarray(opens.nonzero()[0])


def _no_section(lines: Lines, at: int) -> MPSError:
    word = lines.line(at)[0][:40]
    return MPSError(f"{word!r} is not a section that can be read", int(lines.number[at]))
