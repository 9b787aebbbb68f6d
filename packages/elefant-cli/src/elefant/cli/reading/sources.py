"""Opens a data file, and hands it to the reader for its contents."""

import csv
import gzip
import io
import zipfile
import zlib
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

import numpy as np

from elefant.cli.reading.data import Column, Matrix, Table
from elefant.cli.reading.delimited import read_delimited
from elefant.cli.reading.options import Options
from elefant.core import checks
from elefant.core.checks import brief_list
from elefant.core.data import as_vectors
from elefant.core.memory import available_memory, format_size

SAMPLES = ("breast_cancer", "diabetes", "digits", "iris", "wine")
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
# Reading takes about this many times a text's size.
OVERHEAD = 8


def read_data(source: str, options: Options, known: Collection[str] = ()) -> Table | Matrix:
    """A file's or a sample's contents. ``known`` holds column names to look for."""
    if source.startswith("sample:"):
        return _read_sample(source, options)
    try:
        content = _read_bytes(source)
        if not content.startswith(b"PK\x03\x04"):
            return _read_text(source, content, options, known)
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            _check_size(source, sum(member.file_size for member in archive.infolist()), 2)
            is_workbook = "xl/workbook.xml" in archive.namelist()
        return (
            _read_workbook(source, content, options, known)
            if is_workbook
            else _read_arrays(source, content, options)
        )
    except (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error, SyntaxError) as error:
        raise ValueError(f"{source} is damaged or cut short: {error}") from error


def _read_bytes(source: str) -> bytes:
    _check_size(source, Path(source).stat().st_size, OVERHEAD)
    content = Path(source).read_bytes()
    if not content.startswith(b"\x1f\x8b"):
        return content
    pieces = []
    with gzip.GzipFile(fileobj=io.BytesIO(content)) as stream:
        while piece := stream.read(1 << 26):
            pieces.append(piece)
            _check_size(source, sum(map(len, pieces)), OVERHEAD)
    return b"".join(pieces)


def _check_size(source: str, size: int, overhead: int) -> None:
    if size > 1 << 22 and size * overhead > available_memory():
        raise MemoryError(
            f"{source} holds {format_size(size)} or more, and reading takes {overhead} times that; "
            f"{format_size(available_memory())} is available"
        )


def _read_text(
    source: str, content: bytes, options: Options, known: Collection[str]
) -> Table | Matrix:
    from charset_normalizer import from_bytes

    from elefant.cli.reading.libsvm import looks_like_libsvm, read_libsvm

    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise ValueError(f"{source} is an old or protected workbook; save it as plain xlsx or CSV")
    decoded = from_bytes(
        content, cp_isolation=ENCODINGS, threshold=1.0, enable_fallback=False
    ).best()
    if decoded is None:
        raise ValueError(f"{source} is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8")
    text = str(decoded).replace("\r\n", "\n").replace("\r", "\n").replace("\0", "").lstrip("\ufeff")
    if looks_like_libsvm(text):
        return read_libsvm(source, text)
    return read_delimited(source, text, options, known)


def _read_workbook(source: str, content: bytes, options: Options, known: Collection[str]) -> Table:
    from openpyxl import load_workbook

    book = load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    sheets = {sheet.title: sheet for sheet in book.worksheets if sheet.sheet_state == "visible"}
    if options.sheet is not None:
        sheets = {options.sheet: book[checks.choice("--sheet", options.sheet, book.sheetnames)]}
    rows = {}
    for title, sheet in sheets.items():
        # Some programs record a wrong size, which would cut the sheet short.
        sheet.reset_dimensions()
        rows[title] = list(sheet.values)
    title = max(rows, key=lambda t: sum(cell is not None for row in rows[t] for cell in row))
    if len(rows) > 1:
        options.note(f"{source}: reading the largest sheet, {title!r}; --sheet picks another")
    width = max(map(len, rows[title]), default=0)
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        [*row, *[None] * (width - len(row))] for row in rows[title]
    )
    # Cells that hold numbers come with points; those that hold text may overrule that.
    return read_delimited(
        source, text.getvalue(), replace(options, decimal=options.decimal or "point"), known, ","
    )


def _read_arrays(source: str, content: bytes, options: Options) -> Matrix:
    with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
        present = list(arrays.files)
        usual = next((p for p in ("X,y", "x,y", "arr_0,arr_1") if p.split(",")[0] in present), "X")
        names = (options.arrays or usual).split(",")
        if any(name not in present for name in (names if options.arrays else names[:1])):
            raise ValueError(
                f"{source} is not a workbook, and lacks the arrays {options.arrays or 'X,y'}; it "
                f"holds {brief_list(present)}, from which --arrays picks"
            )
        X, y = arrays[names[0]], arrays[names[1]] if names[1:] and names[1] in present else None
    if options.arrays is None and len(present) > 2:
        options.note(f"{source}: reading {usual} of {brief_list(present)}; --arrays picks others")
    X = np.atleast_1d(X)
    X = as_vectors(X.reshape(len(X), -1), f"{source}: {names[0]}")
    if y is not None and y.shape not in {(len(X),), (len(X), 1)}:
        raise ValueError(f"{source}: {names[1]} has shape {y.shape}, but needs {len(X)} values")
    return Matrix(source, X, None if y is None else y.ravel())


def _read_sample(source: str, options: Options) -> Table:
    from sklearn import datasets

    name = checks.choice("the sample", source.removeprefix("sample:").replace("-", "_"), SAMPLES)
    bunch = getattr(datasets, f"load_{name}")()
    target = bunch.target.astype(float)
    if name not in {"diabetes", "digits"}:
        target = np.array(bunch.target_names.tolist(), object)[bunch.target]
    rows = np.arange(1, len(target) + 1)
    pairs = zip([*bunch.feature_names, "target"], [*bunch.data.T, target], strict=True)
    return Table(source, [Column(source, str(n), cells, rows) for n, cells in pairs], True, options)
