"""Strings as symbols, and their suffixes in order."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from elefant.core.checks import Array
from elefant.core.memory import require_memory
from elefant.kernels.native import native

END, SEPARATOR, FIRST_SYMBOL = 0, 1, 2
# Positions are 32-bit, with room for C to look a little ahead.
LONGEST_TEXT = 2**31 - 64


@dataclass(frozen=True)
class Strings:
    """Some strings within an array of symbols, in which each is followed by ``SEPARATOR``."""

    symbols: Array
    starts: Array
    lengths: Array

    @classmethod
    def encode(cls, strings: Array) -> Self:
        """A character is one symbol, and a byte is the character with its value."""
        texts = [s.decode("latin-1") if isinstance(s, bytes) else s for s in strings]
        lengths = np.fromiter(map(len, texts), np.int64, len(texts))
        ends = np.cumsum(lengths + 1)
        require_memory(9 * int(ends[-1:].sum()), "preparing the strings")
        joined = "\0".join([*texts, ""]).encode("utf-32-le", "surrogatepass")
        symbols = np.frombuffer(joined, "<i4") + np.int32(FIRST_SYMBOL)
        symbols[ends - 1] = SEPARATOR
        return cls(symbols, ends - lengths - 1, lengths)

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, index: Array | slice) -> Self:
        starts, lengths = (np.ascontiguousarray(a[index]) for a in (self.starts, self.lengths))
        return type(self)(self.symbols, starts, lengths)

    @property
    def size(self) -> int:
        """Symbols, with the separators."""
        return int(self.lengths.sum()) + len(self)

    def runs(self, size: int) -> list[slice]:
        """Consecutive strings in groups of about ``size`` symbols."""
        group = np.cumsum(self.lengths + 1) // size
        edges = [0, *(1 + np.flatnonzero(np.diff(group))).tolist(), len(self)]
        return list(map(slice, edges[:-1], edges[1:])) if len(self) else []


@dataclass(frozen=True)
class Text:
    """Strings end to end, closed by ``END``. ``starts`` has a last entry for that."""

    symbols: Array
    starts: Array

    @classmethod
    def join(cls, *parts: Strings) -> Self:
        starts = np.cumsum(np.concatenate([[0], *(part.lengths + 1 for part in parts)]))
        if starts[-1] > LONGEST_TEXT:
            raise ValueError(f"{starts[-1]} characters are too many to index; the limit is 2**31")
        pieces = []
        for part in parts:
            ends = part.starts + part.lengths + 1
            # Strings that are already adjacent are copied as one piece.
            breaks = part.starts[1:] != ends[:-1]
            firsts = np.append(part.starts[:1], part.starts[1:][breaks]).tolist()
            lasts = np.append(ends[:-1][breaks], ends[-1:]).tolist()
            pieces += [part.symbols[a:b] for a, b in zip(firsts, lasts, strict=True)]
        return cls(np.concatenate([*pieces, np.full(1, END, np.int32)]), starts)

    def sorted_suffixes(self) -> tuple[Array, Array]:
        """The suffix array, and each suffix's common prefix with the one before."""
        symbols, length = self.symbols, len(self.symbols)
        alphabet = int(symbols.max()) + 1
        if alphabet > 16 * length + 4096:
            present = np.union1d(symbols, [SEPARATOR])
            symbols, alphabet = present.searchsorted(symbols).astype(np.int32), len(present)
        require_memory(18 * length, f"sorting the suffixes of {length} characters")
        suffixes, common = np.empty((2, length), np.int32)
        workspace, kinds = np.empty(2 * (alphabet + length), np.int32), np.empty(2 * length, bool)
        native.call("sort_suffixes", symbols, length, alphabet, suffixes, common, workspace, kinds)
        return suffixes, common
