"""Data sets prepared for C to measure: one class for each way of computing a distance."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from elefant.core import Kernel
from elefant.core.checks import Array
from elefant.core.memory import require_memory
from elefant.core.native import aligned_empty
from elefant.core.threads import parallel_map
from elefant.covertree.native import native

T = TypeVar("T")
R = TypeVar("R")

# The types of coordinates that C reads.
STORED = frozenset(map(np.dtype, (np.float64, np.float32, np.uint8)))
# In multiply-adds. Less than this is done before a second thread has started.
PARALLEL_WORK = 2e6
# Work space up to this many bytes is not worth aligning.
SMALL_SCRATCH = 4096


class Pairing:
    """The C ``Space`` from some sources to a data set. It keeps alive all that C points at."""

    def __init__(self, space: "Space", sources: Array, *ends: tuple[Any, ...]) -> None:
        """``ends`` has the fields of C's ``Points`` for sources and targets, if it reads them."""
        self.space = space
        self.sources = sources
        self.held: list[Any] = [ends]
        kind = getattr(native.lib, space.kind)
        self.struct = native.ffi.new("Space *", (kind, *space.errors, *ends))
        self.scratch_bytes = space.scratch_bytes
        self.exceptions: list[BaseException] = []

    def scratch(self, size: int | None = None) -> Any:
        """Zeroed work space for one call."""
        size = self.scratch_bytes if size is None else size
        if size <= SMALL_SCRATCH:
            return native.ffi.new("double[]", size // 8 + 1)
        require_memory(size, "the work space of the metric")
        array = aligned_empty((size + 8,), np.dtype(np.uint8))
        array.fill(0)
        return native.pointer(array)

    def call(self, name: str, *arguments: Any) -> Any:
        """Call C with this space first and a scratch last, and raise what the metric raised."""
        result = getattr(native.lib, name)(self.struct, *arguments, self.scratch())
        if self.exceptions:
            raise self.exceptions[0]
        if self.struct.failed:
            raise ValueError("the metric returned a distance that is negative, infinite or NaN")
        return result

    def is_long(self, distances: float) -> bool:
        """Whether so many distances are worth cutting into slices."""
        return distances * self.space.cost > PARALLEL_WORK

    def map(self, function: Callable[[T], R], items: Sequence[T], distances: float) -> list[R]:
        """``function`` of each item, on several threads if so many distances are worth it."""
        if self.space.parallel and self.is_long(distances):
            return parallel_map(function, items)
        return [function(item) for item in items]

    def call_back(self, measure: Callable[[int, list[int], float], list[float]]) -> "Pairing":
        """Let ``measure(source, targets, bound)`` supply the distances."""
        ffi, exceptions = native.ffi, self.exceptions

        def callback(source: int, targets: Any, count: int, bound: float, out: Any) -> bool:
            out[0:count] = measure(source, ffi.unpack(targets, count), bound)
            return True

        def keep(kind: type, error: BaseException, traceback: Any) -> None:
            exceptions.append(error.with_traceback(traceback))

        signature = ffi.typeof(self.struct.callback)
        self.held.append(ffi.callback(signature, callback, error=False, onerror=keep))
        self.struct.callback = self.held[-1]
        return self


class Space(ABC):
    """A data set that nobody else holds, and how to measure distances to it.

    Attributes
    ----------
    kind
        The name of its ``Kind`` in C.
    cost
        Roughly how many multiply-adds a distance takes.
    errors
        The relative and the absolute rounding error that pruning allows for.
    narrow
        Whether a tree stores the points in columns.
    dear
        Whether a distance costs so much that a tree should wait until queries repay it.
    """

    kind: str
    cost: float = 1e4
    errors: tuple[float, float] = (1e-6, 0.0)
    features: int = 0
    scratch_bytes: int = 0
    narrow: bool = False
    dear: bool = False
    parallel: bool = False

    def __init__(self, points: Array) -> None:
        self.points = points

    @abstractmethod
    def pair(self, sources: Array) -> Pairing:
        """Get ready to measure from these checked points, which may be the data themselves."""


class VectorSpace(Space):
    """Rows, under one of the distances that C has vectorised."""

    parallel = True

    def __init__(self, points: Array, kind: str) -> None:
        super().__init__(_packed(points))
        self.kind = kind
        self.features = points.shape[1]
        self.cost = self.features + 16
        self.scratch_bytes = 8 * native.lib.FAN * self.features
        self.narrow = self.features <= native.lib.NARROW_FEATURES
        # The absolute error is that of squares which underflow.
        absolute = 1e-160 * self.features**0.5 if kind == "EUCLIDEAN" else 0.0
        self.errors = (1e-15 * (self.features + 64), absolute)

    def pair(self, sources: Array) -> Pairing:
        sources = _packed(sources)
        if sources.shape[1] != self.features:
            raise ValueError(f"the metric gave {sources.shape[1]} features, not {self.features}")
        return Pairing(self, sources, described(sources), described(self.points))


class CFunctionSpace(Space):
    """Rows of doubles, under a compiled function."""

    kind = "C_FUNCTION"
    parallel = True

    def __init__(self, points: Array, address: int) -> None:
        super().__init__(_packed(points, np.float64))
        self.address = address
        self.cost = 8 * points.shape[1] + 64

    def pair(self, sources: Array) -> Pairing:
        sources = _packed(sources, np.float64)
        pairing = Pairing(self, sources, described(sources), described(self.points))
        signature = native.ffi.typeof(pairing.struct.function)
        pairing.struct.function = native.ffi.cast(signature, self.address)
        return pairing


class StringSpace(Space):
    """Strings under edit distance. Symbols are numbered from 1, and 0 is any that the data lack."""

    kind = "LEVENSHTEIN"
    errors = (0.0, 0.0)
    parallel = True

    def __init__(self, points: Array) -> None:
        super().__init__(points)
        codes, self.starts = _code_points(points)
        present = np.bincount(codes, minlength=1) > 0
        self.numbers = np.append(present.cumsum() * present, 0).astype(np.int32)
        self.symbols = self.numbers[codes]
        self.longest = int(np.diff(self.starts).max())
        length = len(codes) / len(points)
        self.cost = 40 * (length + 4) * (1 + length // 64)

    def pair(self, sources: Array) -> Pairing:
        symbols, starts = self.symbols, self.starts
        if sources is not self.points:
            codes, starts = _code_points(sources)
            symbols = self.numbers.take(codes, mode="clip")
        count = int(self.numbers.max()) + 1
        pairing = Pairing(
            self,
            sources,
            (0, native.pointer(symbols), 0, native.pointer(starts)),
            (0, native.pointer(self.symbols), 0, native.pointer(self.starts)),
        )
        pairing.struct.symbols = count
        pairing.scratch_bytes = 8 * (count + 2) * (int(np.diff(starts).max()) // 64 + 1)
        return pairing


class FunctionSpace(Space):
    """Any objects, under a Python function. If ``bounded``, that takes the bound as well."""

    kind = "PYTHON_FUNCTION"
    dear = True

    def __init__(self, points: Array, function: Callable[..., float], bounded: bool) -> None:
        super().__init__(points)
        self.function = function
        self.bounded = bounded
        points.flags.writeable = False

    def pair(self, sources: Array) -> Pairing:
        function, points, bounded = self.function, self.points, self.bounded

        def measure(source: int, targets: list[int], bound: float) -> list[float]:
            example = sources[source]
            if bounded:
                return [function(example, points[target], bound) for target in targets]
            return [function(example, points[target]) for target in targets]

        return Pairing(self, sources).call_back(measure)


class KernelSpace(Space):
    """Whatever a kernel takes, under the distance of its feature space."""

    kind = "KERNEL"

    def __init__(self, points: Array, kernel: Kernel) -> None:
        super().__init__(points)
        # Moving the origin of the feature space keeps distances, and avoids cancellation.
        self.bound = kernel.centred(points).bind(points)
        self.diagonal = self.bound.diag()
        # A square root turns a rounding error of 1e-16 into one of 1e-8.
        self.errors = (1e-6, 1e-6 * float(np.sqrt(np.abs(self.diagonal).max())))

    def pair(self, sources: Array) -> Pairing:
        bound = self.bound if sources is self.points else self.bound.bind(sources)
        diagonal = self.diagonal if sources is self.points else bound.diag()

        def measure(source: int, targets: list[int], _: float) -> list[float]:
            index = np.array(targets)
            others = self.bound.take(index)
            values = bound.new_tile(slice(source, source + 1), others, slice(0, len(index)))[0]
            lengths = diagonal[source] + self.diagonal[index]
            squares = lengths - 2 * values
            if (squares < -1e-6 * np.abs(lengths)).any():
                raise ValueError(f"{bound.kernel!r} is not positive semi-definite on these data")
            squares[squares < 2e-15 * np.abs(lengths)] = 0
            return list(np.sqrt(squares).tolist())

        return Pairing(self, sources).call_back(measure)


def _packed(rows: Array, dtype: type | None = None) -> Array:
    """Rows as C reads them. A subclass of a metric could have made them anything."""
    if rows.ndim != 2 or not rows.shape[1]:
        raise ValueError(f"the metric gave points of shape {rows.shape}, but must give rows")
    rows = np.ascontiguousarray(rows, dtype or (None if rows.dtype in STORED else float))
    return rows if rows.flags.aligned else rows.copy()


def described(rows: Array) -> tuple[int, Any, int]:
    """The fields of C's ``Points`` for packed rows."""
    return rows.shape[1], native.pointer(rows), rows.itemsize


def _code_points(strings: Array) -> tuple[Array, Array]:
    """All the characters in a row, and where each string begins."""
    texts = strings.tolist()
    starts = np.zeros(len(texts) + 1, np.int64)
    # A subclass of str could misreport its length.
    np.cumsum(np.fromiter(map(str.__len__, texts), np.int64, len(texts)), out=starts[1:])
    return np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), "<i4"), starts
