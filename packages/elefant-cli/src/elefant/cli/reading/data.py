"""The two forms that a data file is read to."""

import unicodedata
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from elefant.cli.reading.options import Options
from elefant.core.checks import Array, brief_list
from elefant.core.component import once


class NoRowsError(ValueError):
    """A file is empty, or has only a header."""


@dataclass(frozen=True)
class Matrix:
    """Numbers without column names.

    Column j of a LIBSVM file, ``indexed``, holds the feature with index j.
    """

    source: str
    X: Any
    y: Array | None
    indexed: bool = False


@dataclass(frozen=True)
class Column:
    """One column: floats with NaN for an empty cell, or strings.

    Attributes
    ----------
    rows
        Each cell's row in the file, from 1.
    files
        If it was joined from several: the name of each, and its number of cells.
    decimal
        If it is part of a longer column, the decimal mark that all of that has shown.
    """

    source: str
    name: str
    cells: Array
    rows: Array
    files: tuple[tuple[str, int], ...] = ()
    decimal: str | None = None

    @property
    def is_parsed(self) -> bool:
        """Whether the cells are floats already."""
        return self.cells.dtype != object

    @once
    def distinct(self) -> tuple[list[str], Array]:
        """The distinct cells as tidy text, and each cell's position among them."""
        positions, values = pd.factorize(self.cells, use_na_sentinel=False)
        return [number_text(v) if self.is_parsed else tidy(v) for v in values.tolist()], positions

    @once
    def counts(self) -> Array:
        """How often each distinct cell occurs."""
        return np.bincount(self.distinct[1], minlength=len(self.distinct[0]))

    def row(self, at: int | np.integer) -> str:
        """A cell's row in words, with its file if there are several."""
        if not self.files:
            return f"row {self.rows[at]}"
        names, counts = zip(*self.files, strict=True)
        return f"row {self.rows[at]} of {names[np.cumsum(counts).searchsorted(at, 'right')]}"

    def place(self, at: int | np.integer) -> str:
        """A cell's file, row and column."""
        row = self.row(at) if self.files else f"{self.source}, {self.row(at)}"
        return f"{row}, column {self.name!r}"

    def error(self, distinct: int | np.integer, problem: str) -> ValueError:
        """An error about the first cell that holds one of the distinct values."""
        texts, positions = self.distinct
        place = self.place(np.argmax(positions == distinct))
        return ValueError(f"{place}: {texts[distinct][:40]!r} {problem}")


@dataclass(frozen=True)
class Table:
    """Columns of equal length. Without a header, they are named by their positions from 1."""

    source: str
    columns: list[Column]
    has_header: bool
    options: Options

    def __len__(self) -> int:
        return len(self.columns[0].cells)

    def find(self, name: str) -> Column | None:
        """The column with this name, in whatever letter case or spacing if that is unambiguous."""
        if name in self._by_name:
            return self._by_name[name]
        alike = [column for column in self.columns if name_key(column.name) == name_key(name)]
        return alike[0] if len(alike) == 1 else None

    def require(self, name: str, purpose: str) -> Column:
        """``find``, or the column at a position from 1, or an error that lists the columns."""
        column = self.find(name)
        if column is None and name.isdecimal() and 1 <= int(name) <= len(self.columns):
            column = self.columns[int(name) - 1]
        if column is None:
            raise ValueError(
                f"{self.source} has no column {name!r} for {purpose}; {self.listing()}"
            )
        return column

    def listing(self) -> str:
        """The columns, for an error message."""
        return f"its columns are {brief_list([column.name for column in self.columns])}"

    @once
    def _by_name(self) -> dict[str, Column]:
        return {column.name: column for column in self.columns}


def tidy(text: str) -> str:
    """Text with composed accents, and single spaces only between its words."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def name_key(text: str) -> str:
    """What two spellings of one name have in common."""
    folded = unicodedata.normalize("NFKC", tidy(text)).casefold()
    return folded.removesuffix(".") or folded


def number_text(value: float) -> str:
    """A number in its shortest form, with a whole one as an integer and NaN as nothing."""
    return "" if value != value else repr(value + 0.0).removesuffix(".0")
