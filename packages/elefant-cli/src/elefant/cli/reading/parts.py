"""Reads several files as one data set. Over MPI, each rank reads a run of them.

The ranks' rows, one after another, are the rows that one process reads.
"""

import glob
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from elefant.cli.reading.data import Column, Matrix, NoRowsError, Table, name_key
from elefant.cli.reading.options import Options
from elefant.cli.reading.sources import read_data
from elefant.core.checks import Array, brief_list
from elefant.core.ranks import ALONE, Ranks


class _Outline(NamedTuple):
    """What the other ranks need to know about a file. ``names`` is None without a header."""

    source: str
    form: str
    width: int
    names: list[str] | None = None
    decimal: str | None = None


def find_files(patterns: Sequence[str]) -> list[str]:
    """Each name as it is, or if there is no such file, the sorted files that it matches."""
    files = []
    for pattern in patterns:
        if Path(pattern).exists() or not any(mark in pattern for mark in "*?["):
            files.append(pattern)
        elif found := sorted(name for name in glob.glob(pattern) if not Path(name).is_dir()):  # noqa: PTH207
            files += found
        else:
            raise FileNotFoundError(f"no file matches {pattern}")
    return files


def read_parts(
    files: Sequence[str], options: Options, known: Collection[str] = (), ranks: Ranks = ALONE
) -> Table | Matrix:
    """This rank's rows, with the columns of all files."""
    if len(files) == ranks.size == 1:
        return read_data(files[0], options, known)
    source = files[0] if len(files) == 1 else f"{files[0]} to {files[-1]}"
    parts = []
    for name in _own_files(files, ranks):
        try:
            parts.append(read_data(name, options, known))
        except NoRowsError as error:
            options.note(str(error))
    outlines = [outline for own in ranks.each(list(map(_outline, parts))) for outline in own]
    if not outlines:
        raise NoRowsError(f"{source}: no file has rows of data")
    first = next((outline for outline in outlines if outline.names), outlines[0])
    for other in outlines:
        _require_alike(first, other)
    tables = [part for part in parts if isinstance(part, Table)]
    if first.form != "a table":
        matrices = [part for part in parts if isinstance(part, Matrix)]
        return _join_matrices(source, matrices, first, max(found.width for found in outlines))
    options = replace(options, decimal=_decimal_mark(outlines))
    return _join_tables(source, tables, first, options, ranks)


def join_columns(parts: Sequence[Column]) -> Column:
    """One column of all these cells, which are all floats or all strings."""
    cells, rows = (np.concatenate([getattr(p, name) for p in parts]) for name in ("cells", "rows"))
    files = tuple(file for part in parts for file in part.files)
    return Column(parts[0].source, parts[0].name, cells, rows, files)


def _own_files(files: Sequence[str], ranks: Ranks) -> list[str]:
    """A run of files with about this rank's share of the bytes, and one at least if it can be."""
    if ranks.size == 1:
        return list(files)
    sizes = np.array(
        [Path(name).stat().st_size + 1 if Path(name).exists() else 1 for name in files]
    )
    middles = (sizes.cumsum() - sizes / 2) / sizes.sum()
    ends = [0]
    for rank in range(1, ranks.size + 1):
        wanted = min(int(middles.searchsorted(rank / ranks.size)), len(files) - ranks.size + rank)
        ends.append(min(max(wanted, ends[-1] + 1), len(files)))
    ends = ranks.first(ends)
    return list(files[ends[ranks.rank] : ends[ranks.rank + 1]])


def _outline(part: Table | Matrix) -> _Outline:
    if isinstance(part, Table):
        names = [column.name for column in part.columns] if part.has_header else None
        return _Outline(part.source, "a table", len(part.columns), names, part.options.decimal)
    form = ("LIBSVM" if part.indexed else "arrays") + (" without targets" if part.y is None else "")
    return _Outline(part.source, form, part.X.shape[1])


def _require_alike(first: _Outline, other: _Outline) -> None:
    if other.form != first.form:
        raise ValueError(f"{other.source} holds {other.form}, but {first.source} {first.form}")
    if first.names and other.names:
        for has, lacks in (first, other), (other, first):
            keys = set(map(name_key, lacks.names or ()))
            if missing := [name for name in has.names or () if name_key(name) not in keys]:
                raise ValueError(
                    f"{lacks.source} lacks the column {brief_list(missing)}, which {has.source} has"
                )
    if other.width != first.width and not first.form.startswith("LIBSVM"):
        raise ValueError(
            f"{other.source} has {other.width} columns, but {first.source} has {first.width}"
        )


def _decimal_mark(outlines: list[_Outline]) -> str | None:
    marks = {outline.decimal: outline.source for outline in outlines if outline.decimal}
    if len(marks) > 1:
        raise ValueError(
            f"{marks['comma']} has decimal commas, but {marks['point']} has decimal points; save "
            "the files alike, or pass --decimal"
        )
    return next(iter(marks), None)


def _join_matrices(source: str, parts: list[Matrix], first: _Outline, width: int) -> Matrix:
    indexed, targets = first.form.startswith("LIBSVM"), [p.y for p in parts if p.y is not None]
    # Floats would turn other ranks' integers into floats when stacked, but int8 gives way.
    y = None if first.form.endswith("targets") else np.concatenate(targets or [np.empty(0, "i1")])
    if not indexed:
        return Matrix(source, np.concatenate([np.empty((0, width)), *(p.X for p in parts)]), y)
    from scipy import sparse

    for part in parts:
        part.X.resize((part.X.shape[0], width))
    blocks = [part.X for part in parts] or [sparse.csr_array((0, width))]
    return Matrix(source, sparse.vstack(blocks, format="csr"), y, indexed=True)


def _join_tables(
    source: str, parts: list[Table], first: _Outline, options: Options, ranks: Ranks
) -> Table:
    names = first.names or [str(at + 1) for at in range(first.width)]
    ordered = [_in_order(part, first.names, options) for part in parts]
    textual = ranks.total(
        np.array([sum(not own[at].is_parsed for own in ordered) for at in range(len(names))])
    )
    columns = []
    for at, name in enumerate(names):
        nothing = np.empty(0, object if textual[at] else float)
        pieces = [Column(source, name, nothing, np.empty(0, int))]
        for column in (own[at] for own in ordered):
            cells = _as_text(column, options.decimal) if textual[at] else column.cells
            pieces.append(replace(column, cells=cells, files=((column.source, len(cells)),)))
        columns.append(join_columns(pieces))
    return Table(source, columns, first.names is not None, options)


def _in_order(part: Table, names: list[str] | None, options: Options) -> list[Column]:
    """Columns are matched by name, or in a file without a header by position."""
    if names is None:
        return part.columns
    tops: Any = (column.cells[0] for column in part.columns)
    if not part.has_header and options.header is None and set(names).intersection(tops):
        # By itself, the file did not show that this row is a header.
        again = read_data(part.source, options, names)
        part = again if isinstance(again, Table) else part
    if not part.has_header:
        return part.columns
    return [part.require(name, "joining the files") for name in names]


def _as_text(column: Column, decimal: str | None) -> Array:
    if not column.is_parsed:
        return column.cells
    texts, positions = column.distinct
    spelt = [text.replace(".", ",") for text in texts] if decimal == "comma" else texts
    return np.array(spelt, object)[positions]
