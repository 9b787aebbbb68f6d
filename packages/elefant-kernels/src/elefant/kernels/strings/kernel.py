"""The substring kernels of Vishwanathan & Smola: k(x, x′) = Σₛ wₛ·numₛ(x)·numₛ(x′)."""

import threading
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from elefant.core import BoundKernel
from elefant.core.checks import Array
from elefant.core.data import Data, as_objects
from elefant.core.kernel import PreparedKernel
from elefant.core.threads import parallel_map, spans
from elefant.kernels.strings import sweep
from elefant.kernels.strings.counting import Vocabulary, suits_counting
from elefant.kernels.strings.suffix_index import SuffixIndex
from elefant.kernels.strings.text import Strings
from elefant.kernels.strings.weighting import Weighting
from elefant.kernels.wrappers import BoundNormalized

# Characters on each side of one suffix array, so that a call of C stays short.
SIDE = 1 << 22


class StringKernel(PreparedKernel):
    """Counts the pairs of equal, non-empty substrings of two ``str`` or ``bytes``.

    Parameters
    ----------
    weighting, parameter
        A substring's weight is 1 for ``"constant"``; parameter^-length for ``"expdecay"``
        (at least 1; 2 if None); 1 if its length is ``parameter`` for ``"spectrum"`` (3); and 1
        if its length is at most ``parameter`` for ``"bounded"`` (5).
    normalize
        Divide by √(k(x, x)·k(x′, x′)). A string with no weighted substring then has the value 0.
    """

    takes = "objects"
    tunable = ()

    def __init__(
        self, weighting: str = "constant", parameter: float | None = None, normalize: bool = True
    ) -> None:
        self.weighting = weighting
        self.parameter = parameter
        self.normalize = normalize

    def check(self, X: object, name: str = "X") -> Data:
        strings = as_objects(X, name)
        for position, string in enumerate(strings):
            if not isinstance(string, str | bytes):
                missing = string is None or (isinstance(string, float) and np.isnan(string))
                raise (ValueError if missing else TypeError)(
                    f"{name} must hold str or bytes, but has {string!r:.40} at position {position}"
                )
        return strings

    def value(self, a: Any, b: Any) -> float:
        # One suffix array gives the two strings' own values as well.
        return float(self.gram([a, b])[0, 1])

    def prepare(self, data: Data) -> BoundKernel:
        weighting = Weighting.named(self.weighting, self.parameter)
        raw = BoundStrings(self, weighting, Strings.encode(data))
        return BoundNormalized(self, [raw]) if self.normalize else raw


class BoundStrings(BoundKernel):
    """Raw values: by counting where the substrings are short, and otherwise by suffix arrays."""

    linear_expansion = True

    def __init__(self, kernel: Any, weighting: Weighting, strings: Strings) -> None:
        self.kernel = kernel
        self.weighting = weighting
        self.strings = strings
        self.countable = suits_counting(strings, weighting)
        mean_length = strings.size / max(len(strings), 1)
        self.cost = 64 + mean_length * (4 if self.countable else 32)
        self._lock = threading.RLock()
        self._vocabulary: Vocabulary | None = None
        self._counted: tuple[Vocabulary, BoundKernel] | None = None
        self._diagonal: Array | None = None

    def __len__(self) -> int:
        return len(self.strings)

    def bind(self, X: object) -> Self:
        return type(self)(self.kernel, self.weighting, Strings.encode(self.kernel.check(X)))

    def take(self, index: Array | slice) -> Self:
        part = type(self)(self.kernel, self.weighting, self.strings[index])
        part._diagonal = None if self._diagonal is None else self._diagonal[index]
        return part

    def tile(self, rows: slice, other: Self, columns: slice, out: Array) -> None:
        if self.countable and other.countable:
            vocabulary = other.vocabulary()
            self._counts_in(vocabulary).tile(rows, vocabulary.counts, columns, out)
            return
        left, right = self.strings[rows], other.strings[columns]
        for band in left.runs(SIDE):
            for strip in right.runs(SIDE):
                same = other is self and (rows, band) == (columns, strip)
                out[band, strip] = sweep.block(
                    left[band], None if same else right[strip], self.weighting
                )

    def against(self, other: BoundKernel, out: Array | None = None) -> Array:
        if not (isinstance(other, BoundStrings) and self.countable and other.countable):
            return super().against(other, out)
        vocabulary = other.vocabulary()
        return self._counts_in(vocabulary).against(vocabulary.counts, out)

    def diag(self) -> Array:
        if self._diagonal is None and self.countable:
            self._diagonal = self.vocabulary().counts.diag()
        if self._diagonal is None:

            def own_values(run: slice) -> Array:
                groups = [
                    self.strings[run][part] for part in spans(run.stop - run.start, sweep.WIDE)
                ]
                return np.hstack([sweep.block(g, None, self.weighting).diagonal() for g in groups])

            self._diagonal = np.hstack([[], *parallel_map(own_values, self.strings.runs(1 << 16))])
        return self._diagonal.copy()

    def expand(self, other: BoundKernel, alpha: Array) -> Array:
        return other.expansion(alpha)(self)

    def expansion(self, alpha: Array) -> Callable[[Any], Array]:
        if alpha.ndim not in {1, 2} or len(alpha) != len(self):
            raise ValueError(f"alpha has shape {alpha.shape}, but needs {len(self)} rows")
        if alpha.size == 0:
            return lambda new: np.zeros((len(new), *alpha.shape[1:]))
        index = SuffixIndex(self.strings, self.weighting, alpha.reshape(len(self), -1))
        return lambda new: index.expand(new.strings).reshape(len(new), *alpha.shape[1:])

    def vocabulary(self) -> Vocabulary:
        """These strings' substrings, counted on first use."""
        with self._lock:
            self._vocabulary = self._vocabulary or Vocabulary(self.strings, self.weighting)
            return self._vocabulary

    def _counts_in(self, vocabulary: Vocabulary) -> BoundKernel:
        with self._lock:
            if vocabulary is self._vocabulary:
                return vocabulary.counts
            if self._counted is None or self._counted[0] is not vocabulary:
                self._counted = (vocabulary, vocabulary.count(self.strings))
            return self._counted[1]
