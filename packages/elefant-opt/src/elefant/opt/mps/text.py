"""The text of an MPS file as numbered words, so that a whole section is read at once."""

import gzip
import math
import os
import re
import secrets
import zlib
from collections.abc import Callable
from pathlib import Path

import numpy as np

from elefant.core.checks import Array
from elefant.core.memory import require_memory
from elefant.opt.intervals import INFINITE
from elefant.opt.native import native

FIXED_FIELDS = (1, 3), (4, 12), (14, 22), (24, 36), (39, 47), (49, 61)
# Memory is checked after each chunk, as a small gzip file may hold any amount of text.
CHUNK, MEMORY_PER_BYTE = 1 << 24, 16
# No file holds this, so it can stand for a blank within a name.
INNER_BLANK = "\0"


class MPSError(ValueError):
    """A file is not a continuous LP or QP in MPS format. ``line`` counts from 1."""

    def __init__(self, message: str, line: int = 0) -> None:
        super().__init__(message)
        self.line = line


def read_text(path: str | os.PathLike[str]) -> str:
    """The text of a file that may be gzipped, with only ASCII blanks."""
    data = bytearray()
    with Path(path).open("rb") as file:
        stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        try:
            while chunk := stream.read(CHUNK):
                if b"\0" in chunk:
                    raise MPSError(
                        f"{path} is not plain text; an MPS file is ASCII or UTF-8, or gzipped"
                    )
                data += chunk
                require_memory(MEMORY_PER_BYTE * len(data), f"reading {path} this far")
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise MPSError(f"{path} is a damaged gzip file: {error}") from error
    text = data.decode("utf-8-sig", "backslashreplace")
    return text if text.isascii() else re.sub(r"[^\S\r\n]", " ", text)


def as_free_format(text: str) -> str:
    """Makes one word of each field, in the lines that keep to the fixed format's columns."""

    def rewrite(match: re.Match[str]) -> str:
        fields = [match[0][start:end].strip() for start, end in FIXED_FIELDS]
        if "".join("".join(fields).split()) != "".join(match[0][:72].split()):
            return match[0]
        return " " + " ".join(field.replace(" ", INNER_BLANK) for field in fields)

    return re.sub(r"[^\r\n]+", rewrite, text)


class Lines:
    """Some of the lines, without the empty ones and the comments.

    Attributes
    ----------
    words
        The distinct words of the whole text. A field is a position in this list.
    count, number, margin
        For each line: how many fields it has, its number in the text, and its first byte.
    """

    def __init__(self, words: list[str], fields: Array, table: Array) -> None:
        self.words, self._fields, self._table = words, fields, table
        self._first, self.count, self.number, self.margin = table.T

    @classmethod
    def of(cls, text: str) -> "Lines":
        data, struct = np.frombuffer(text.encode(), np.uint8), native.ffi.new("Words *")
        native.call("count_words", struct, data, len(data))
        count, lines = struct.field_count, struct.line_count
        # No file can be made to collide in a hash whose seed is unknown.
        struct.slot_count, struct.seed = 1 << (count * 5 // 4).bit_length(), secrets.randbits(64)
        require_memory(8 * (2 * count + 4 * lines + struct.slot_count), "the file's words")
        fields, table = np.empty(count, np.int64), np.empty((lines, 4), np.int64)
        starts, slots = np.empty(count + 1, np.int64), np.zeros(struct.slot_count, np.int64)
        spellings = np.empty(len(data) + 1, np.uint8)
        pointers = map(native.pointer, (fields, table, starts, slots, spellings))
        struct.fields, struct.lines, struct.starts, struct.slots, struct.spellings = pointers
        native.call("split_words", struct, data, len(data))
        distinct = spellings[: starts[struct.distinct]].tobytes().decode()
        return cls(
            distinct.replace(INNER_BLANK, " ").split("\n"), fields, table[: struct.line_count]
        )

    def __len__(self) -> int:
        return len(self._table)

    def __getitem__(self, index: slice | Array) -> "Lines":
        table = self._table[index] if isinstance(index, slice) else self._table.take(index, axis=0)
        return Lines(self.words, self._fields, table)

    def field(self, position: int | Array) -> Array:
        """One field of each line."""
        return np.asarray(self._fields[self._first + position])

    def spell(self, fields: Array) -> list[str]:
        """The words in these fields."""
        return list(map(self.words.__getitem__, fields.tolist()))

    def line(self, index: int) -> list[str]:
        """The words of one line."""
        return self.spell(self._fields[self._first[index] :][: self.count[index]])

    def pairs(self, skipped: int | Array) -> tuple["Lines", Array, Array]:
        """Each line once for each of its one or two pairs of fields after some, and those pairs."""
        both = np.ones((len(self), 2), bool)
        both[:, 1] = self.count > 3
        present = np.flatnonzero(both)
        index, second = present >> 1, present & 1
        at = (self._first + skipped)[index] + 2 * second
        return self[index], self._fields[at], self._fields[at + 1]

    def translate(self, fields: Array, meaning: Callable[[str], float], dtype: type) -> Array:
        """The meaning of each field, which is found once for each distinct word."""
        used = np.zeros(len(self.words), bool)
        meanings: Array = np.empty(len(self.words), dtype)
        used[fields] = True
        distinct = used.nonzero()[0]
        meanings[distinct] = np.fromiter(map(meaning, self.spell(distinct)), dtype, len(distinct))
        return np.asarray(meanings[fields])

    def numbers(self, fields: Array, *, infinite: bool = False) -> Array:
        """The number in one field of each line."""
        try:
            values = self.translate(fields, float, float)
        except ValueError:
            values = self.translate(fields, _fortran_number, float)
        valid = ~np.isnan(values) if infinite else np.isfinite(values)
        self.require(valid, "{!r} is not a finite number", fields)
        if infinite:
            values[abs(values) >= INFINITE] *= np.inf
        return values

    def require(self, valid: Array, message: str, *fields: Array) -> None:
        """Raise for the first line that is not valid, with its ``fields`` in the message."""
        if not valid.all():
            at = valid.argmin()
            words = (self.words[field[at]] for field in fields)
            raise MPSError(message.format(*words), int(self.number[at]))


def _fortran_number(text: str) -> float:
    try:
        return float(text.upper().replace("D", "E"))
    except ValueError:
        return math.nan
