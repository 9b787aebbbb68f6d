"""Reads MPS and QPS files, in free or fixed format.

HiGHS's reader is not used: it brings a whole solver with it, and drops an entry whose row's name
is misspelt without reporting a fault.
"""

import math
import os
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from scipy import sparse

from elefant.core.checks import Array
from elefant.opt.mps.sections import Sections
from elefant.opt.mps.text import Lines, MPSError, as_free_format, read_text
from elefant.opt.program import QuadraticProgram

SENSES = {"MIN": False, "MINIMIZE": False, "MINIMISE": False}
SENSES |= {"MAX": True, "MAXIMIZE": True, "MAXIMISE": True}
ROW_TYPES = "N", "E", "L", "G"
FREE, EQUAL, LESS = range(3)
BOUND_TYPES = "LO", "UP", "FX", "FR", "MI", "PL", "BV", "LI", "UI", "SC", "SI"
# How many of those take a value, and which of the continuous ones set each side.
VALUED, SETS_SIDE = 3, np.array([[1, 0, 1, 1, 1, 0], [0, 1, 1, 1, 0, 1]], bool)
CONTINUOUS_ONLY = "integer and semi-continuous variables are not supported"


def read_mps(path: str | os.PathLike[str]) -> QuadraticProgram:
    """The problem in an MPS or QPS file, which may be gzipped.

    A variable that the file gives no bound is at least 0, as the format says.
    """
    text, errors = read_text(path), []
    # Splitting at blanks also reads every fixed-format file but those with blanks in names.
    for rewrite in (str, as_free_format):
        try:
            return _program(Sections(Lines.of(rewrite(text))))
        except MPSError as error:
            errors.append(error)
    # A fault without a line is found after the last.
    furthest = max(errors, key=lambda error: error.line or math.inf)
    place = f", line {furthest.line}" if furthest.line else ""
    raise MPSError(f"{path}{place}: {furthest}", furthest.line)


class _Names:
    """The rows or the columns, numbered in the order of their first mention."""

    def __init__(self, kind: str, lines: Lines, fields: Array) -> None:
        self.kind, self.new = kind, _are_first(fields)
        self.names, self.numbers = lines.spell(fields[self.new]), np.full(len(lines.words), -1)
        self.numbers[fields[self.new]] = np.arange(len(self.names))

    def __len__(self) -> int:
        return len(self.names)

    def find(self, lines: Lines, fields: Array) -> Array:
        numbers = self.numbers[fields]
        message = f"there is no {self.kind} {{!r}} in {self.kind.upper()}S"
        lines.require(numbers >= 0, message, fields)
        return np.asarray(numbers)


class _Entries(NamedTuple):
    row: Array
    column: Array
    value: Array


def _program(sections: Sections) -> QuadraticProgram:
    sense, line = sections.setting("OBJSENSE", "MIN")
    if sense.upper() not in SENSES:
        raise MPSError(f"OBJSENSE must be MIN or MAX, not {sense!r}", line)
    rows, types = _rows(sections["ROWS"])
    columns, entries = _columns(sections["COLUMNS"], rows)
    right, ranges = (_row_values(name, sections[name], rows) for name in ("RHS", "RANGES"))
    right, bounds = _given_or(right, 0), _bounds(sections["BOUNDS"], columns)
    kept = types != FREE
    objective, _ = sections.setting("OBJNAME", "" if kept.all() else rows.names[kept.argmin()])
    for name, line in sections.titles("QSECTION"):
        if name != objective:
            raise MPSError("quadratic constraints are not supported", line)
    H = _hessian(sections["QSECTION"], columns)
    c, constant = np.zeros(len(columns)), 0.0
    if objective:
        if objective not in rows.names:
            raise MPSError(f"there is no row {objective!r} in ROWS")
        row = rows.names.index(objective)
        costs, constant = entries.row == row, 0.0 - float(right[row])
        c[entries.column[costs]] = entries.value[costs]
    if math.isinf(constant):
        raise MPSError("the objective's constant in RHS is infinite")
    row_names = list(compress(rows.names, kept.tolist()))
    renumbered = entries._replace(row=(kept.cumsum() - 1)[entries.row])
    return QuadraticProgram(
        H,
        c,
        _sparse(renumbered, kept[entries.row], (len(row_names), len(columns))),
        *_room(row_names, *_row_intervals(types[kept], right[kept], ranges[kept])),
        *_room(columns.names, *bounds),
        constant=constant,
        maximize=SENSES[sense.upper()],
        name=sections.setting("NAME", "")[0],
        row_names=row_names,
        column_names=columns.names,
    )


def _rows(lines: Lines) -> tuple[_Names, Array]:
    types = _types(lines, ROW_TYPES)
    message = "a row needs a type (N, E, L or G) and a name"
    lines.require((lines.count == 2) & (types >= 0), message)
    rows = _Names("row", lines, lines.field(1))
    lines.require(rows.new, "the row {!r} is declared twice", lines.field(1))
    return rows, types


def _columns(lines: Lines, rows: _Names) -> tuple[_Names, _Entries]:
    if not len(lines):
        raise MPSError("there are no variables in COLUMNS")
    message = "a column needs its name, and one or two pairs of a row and a value"
    lines.require((lines.count == 3) | (lines.count == 5), message)
    if "'MARKER'" in lines.words:
        lines.require(lines.field(1) != lines.words.index("'MARKER'"), CONTINUOUS_ONLY)
    columns = _Names("column", lines, lines.field(0))
    return columns, _entries(lines, rows, columns, "the column {!r} has two values in the row {!r}")


def _hessian(lines: Lines, columns: _Names) -> sparse.csr_array | None:
    """An entry without its mirror image stands for both, whichever section it came in."""
    if not len(lines):
        return None
    message = "a quadratic term needs two columns and a value"
    lines.require((lines.count == 3) | (lines.count == 5), message)
    i, j, values = _entries(lines, columns, columns, "the quadratic term {!r}, {!r} is given twice")
    both, size = _Entries(np.r_[j, i], np.r_[i, j], np.tile(values, 2)), len(columns)
    return _sparse(both, _are_first(both.row * size + both.column), (size, size))


def _entries(lines: Lines, rows: _Names, columns: _Names, repeated: str) -> _Entries:
    """From lines that each have a column, and one or two pairs of a row and a value."""
    lines, names, texts = lines.pairs(1)
    owners = lines.field(0)
    entries = _Entries(rows.find(lines, names), columns.find(lines, owners), lines.numbers(texts))
    lines.require(_are_first(entries.column * len(rows) + entries.row), repeated, owners, names)
    return entries


def _row_values(section: str, lines: Lines, rows: _Names) -> Array:
    """A value for each row, which is NaN if none is given."""
    values = np.full(len(rows), np.nan)
    if len(lines):
        message = f"{section} needs one or two pairs of a row and a value on a line"
        lines.require((lines.count >= 2) & (lines.count <= 5), message)
        lines, names, texts = lines.pairs(lines.count % 2)
        found, given = rows.find(lines, names), lines.numbers(texts, infinite=True)
        used = _in_first_set(lines.field(0), lines.count % 2 == 1)
        values[found[used]] = given[used]
    return values


def _bounds(lines: Lines, columns: _Names) -> tuple[Array, Array]:
    lower, upper = np.full(len(columns), np.nan), np.full(len(columns), np.inf)
    if len(lines):
        types, words = _types(lines, BOUND_TYPES), lines.field(0)
        lines.require(types >= 0, "{!r} is not a type of bound", words)
        lines.require(types < SETS_SIDE.shape[1], CONTINUOUS_ONLY)
        valued = (types < VALUED) | (lines.count == 4)
        at, given = lines.count - 1 - valued, np.zeros(len(lines))
        message = "a bound of type {} has too few or too many fields"
        lines.require((at == 1) | (at == 2), message, words)
        some = lines[valued.nonzero()[0]]
        given[valued] = some.numbers(some.field(some.count - 1), infinite=True)
        found, used = columns.find(lines, lines.field(at)), _in_first_set(lines.field(1), at == 2)
        for side, sets, absent in zip((lower, upper), SETS_SIDE, (-np.inf, np.inf), strict=True):
            chosen = used & sets[types]
            side[found[chosen]] = np.where(types < VALUED, given, absent)[chosen]
    # By convention, a negative upper bound on its own removes the lower one.
    return _given_or(lower, np.where(upper >= 0, 0, -np.inf)), upper


def _in_first_set(sets: Array, named: Array) -> Array:
    """A file may hold several sets of right-hand sides, ranges or bounds. The first counts."""
    return np.asarray(~named | (sets == sets[named.argmax()]))


@np.errstate(invalid="ignore")
def _row_intervals(types: Array, right: Array, ranges: Array) -> tuple[Array, Array]:
    width = _given_or(ranges, np.where(types == EQUAL, 0, np.inf))
    down = (types == LESS) | ((types == EQUAL) & (width < 0))
    reach = np.where(down, -abs(width), abs(width))
    other = np.where(np.isinf(reach), reach, right + reach)
    return np.where(down, other, right), np.where(down, right, other)


def _types(lines: Lines, known: Sequence[str]) -> Array:
    """The position of each line's first word among those known, or -1."""
    positions = {word: position for position, word in enumerate(known)}
    return lines.translate(lines.field(0), lambda word: positions.get(word.upper(), -1), int)


def _are_first(keys: Array) -> Array:
    """Whether each key differs from all before it."""
    order, first = keys.argsort(kind="stable"), np.ones(len(keys), bool)
    ranked = keys[order]
    first[order[1:]] = ranked[1:] != ranked[:-1]
    return first


def _given_or(values: Array, default: float | Array) -> Array:
    return np.where(np.isnan(values), default, values)


def _room(names: list[str], lower: Array, upper: Array) -> tuple[Array, Array]:
    for at in ((lower > upper) | (lower == np.inf) | (upper == -np.inf)).nonzero()[0]:
        name, low, high = names[at], lower[at], upper[at]
        if low > high:
            raise MPSError(f"the lower bound of {name!r} is above its upper one: {low} > {high}")
        raise MPSError(f"{name!r} is bounded by {low} and {high}, which no number is between")
    return lower, upper


def _sparse(entries: _Entries, chosen: Array, shape: tuple[int, int]) -> sparse.csr_array:
    rows, columns, values = (part[chosen] for part in entries)
    order = (rows * shape[1] + columns).argsort()
    starts = np.bincount(rows + 1, minlength=shape[0] + 1).cumsum()
    return sparse.csr_array((values[order], columns[order], starts), shape)
