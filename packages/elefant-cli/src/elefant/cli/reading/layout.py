"""Where a table lies in a text: its separator, its header, and its first row of data."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from elefant.cli.reading.data import name_key, tidy
from elefant.cli.reading.numbers import SPREADSHEET_ERROR, is_missing, is_number

# In order of preference. A comma comes late, as it also occurs within numbers.
SEPARATORS = ("\t", ";", "|", ",", " ")
SAMPLE_ROWS = 200
SAMPLE_CHARACTERS = 1 << 18
# Titles and export details may fill this many rows above a header.
PREAMBLE_ROWS = 30
Record = list[str]


@dataclass(frozen=True)
class Layout:
    """``first_row`` counts the rows before the data, which begin at the character ``offset``."""

    separator: str
    names: list[str] | None
    first_row: int
    offset: int
    sample: list[Record]


def records(text: str, separator: str) -> Iterator[tuple[Record, int]]:
    """Each row's cells, and where in the text the row ends."""
    end = 0

    def lines() -> Iterator[str]:
        nonlocal end
        for match in re.finditer(r"[^\n]*\n|[^\n]+", text):
            end = match.end()
            yield match[0].replace("\t", " ").strip() + "\n" if separator == " " else match[0]

    csv.field_size_limit(max(csv.field_size_limit(), min(len(text), 2**31 - 1)))
    for record in csv.reader(lines(), delimiter=separator, skipinitialspace=True):
        yield record, end


def find_layout(
    text: str, header: bool | None, known: Collection[str], separator: str | None = None
) -> Layout:
    """``known`` holds column names to look for; ``header`` overrules the guess about one."""
    declared = re.match(r'"?sep=(.)"?[^\w\n]*\n', text, re.IGNORECASE)
    separator = separator or (declared[1] if declared else _find_separator(text, known))
    sampled = _sample(text, separator)
    rows = [(n, r) for n, (r, _) in enumerate(sampled) if _filled(r) and not (declared and n == 0)]
    top, data = _find_header([record for _, record in rows], header, known)
    first_row = rows[data][0] if data < len(rows) else len(sampled)
    names = None if top is None else [tidy(cell) for cell in rows[top][1]]
    offset = sampled[first_row - 1][1] if first_row else 0
    return Layout(separator, names, first_row, offset, [record for _, record in rows[data:]])


def _sample(text: str, separator: str) -> list[tuple[Record, int]]:
    rows: list[tuple[Record, int]] = []
    for record, end in itertools.islice(records(text, separator), SAMPLE_ROWS):
        rows.append((record, end))
        if end > SAMPLE_CHARACTERS and len(rows) > PREAMBLE_ROWS:
            break
    return rows


def _find_separator(text: str, known: Collection[str]) -> str:
    if name_key(text[:200].partition("\n")[0]) in map(name_key, known):
        return ","
    scores = {s: _separator_score(text, s) for s in SEPARATORS if s in text[:SAMPLE_CHARACTERS]}
    best = max(scores, key=scores.__getitem__, default=",")
    return best if scores.get(best) else ","


def _separator_score(text: str, separator: str) -> float:
    """High if the rows have one width, and their cells are numbers."""
    rows = [record for record, _ in _sample(text, separator) if _filled(record)]
    if not rows:
        return 0.0
    width = _usual_width(rows)
    regular = [record for record in rows if len(record) == width]
    if width < 2 or len(regular) < (0.8 if separator == " " else 0.4) * len(rows):
        return 0.0
    cells = [cell for record in regular[-20:] for cell in record[:50] if cell]
    numeric = sum(map(is_number, cells)) / max(len(cells), 1)
    # Spaces within text can fall regularly by chance.
    return len(regular) / len(rows) * (numeric + (0.1 if separator == " " else 1))


def _find_header(
    rows: list[Record], header: bool | None, known: Collection[str]
) -> tuple[int | None, int]:
    """The header's position among the filled rows, and that of the first row of data."""
    if not rows:
        return None, 0
    body = rows[len(rows) // 2 :][-40:]
    width = max(_usual_width(body), 1)
    typical = sorted(map(_filled, body))[len(body) // 2]
    numeric = [at for at in range(width) if _mostly_numbers([_cell(row, at) for row in body])]

    def is_wide(row: Record) -> bool:
        return 2 * _filled(row) > typical or any(is_number(_cell(row, at)) for at in numeric[1:])

    def is_words(row: Record) -> bool:
        cells = [cell for at in numeric if not is_missing(cell := _cell(row, at))]
        return bool(cells) and not any(map(is_number, cells))

    top = rows[:PREAMBLE_ROWS]
    keys = {name_key(name) for name in known if not name.isdecimal()}
    matches = [len(keys.intersection(map(name_key, row))) for row in top]
    first = next((n for n, row in enumerate(top) if len(row) >= width - 1 and is_wide(row)), 0)
    if header is False:
        return None, first
    worded = [n for n, row in enumerate(top) if is_words(row) and 2 * _filled(row) > typical]
    if max(matches) > 0 and (2 * max(matches) > len(keys) or matches[first] == max(matches)):
        best = matches.index(max(matches))
    elif worded and sum(_filled(row) >= typical > 2 for row in top[: worded[0]]) < 2:
        # Group names above the header repeat or leave gaps; units below it come later.
        run = [n for step, n in enumerate(worded) if n == worded[0] + step]
        best = max(run, key=lambda n: len({cell for cell in top[n] if cell.strip()}))
    elif header or _stands_out(top[first], rows[first + 1 :], numeric):
        best = first
    else:
        return None, first
    units = best + 2 < len(rows) and _is_units(rows[best + 1], body, numeric)
    return best, best + 1 + units


def _is_units(row: Record, body: list[Record], numeric: list[int]) -> bool:
    """Whether a row has only words or dashes above the numbers, and no cell that recurs below."""
    above = [cell for at in numeric if (cell := _cell(row, at).strip())]
    dashes = len(above) > 1 and {cell.strip() for cell in row} <= {"", "-", "–"}
    if any(map(is_number, above)) or (all(map(is_missing, above)) and not dashes):
        return False
    filled = [(at, cell) for at, cell in enumerate(row) if cell.strip()]
    if any(cell.startswith("#") for _, cell in filled):
        return False
    return not any(_cell(other, at) == cell for at, cell in filled for other in body)


def _stands_out(first: Record, rest: list[Record], numeric: list[int]) -> bool:
    """Whether a first row is a header, although it is not simply words above numbers."""
    if not numeric:
        return not any(cell == _cell(row, at) for row in rest for at, cell in enumerate(first))
    if len(first) > 2 and first in ([str(n + base) for n in range(len(first))] for base in (0, 1)):
        return True
    for at, cell in enumerate(first):
        below = Counter(name_key(_cell(row, at)) for row in rest)
        if is_missing(cell) or is_number(cell) or SPREADSHEET_ERROR.fullmatch(cell):
            continue
        if at in numeric or (name_key(cell) not in below and 20 * len(below) <= len(rest)):
            return True
    return False


def _mostly_numbers(cells: list[str]) -> bool:
    found = [is_number(cell) for cell in cells if not is_missing(cell)]
    return 2 * sum(found) > len(found)


def _usual_width(rows: list[Record]) -> int:
    counts = Counter(map(len, rows))
    return max(counts, key=lambda width: (counts[width], width))


def _filled(record: Record) -> int:
    return sum(bool(cell.strip()) for cell in record)


def _cell(record: Record, at: int) -> str:
    return record[at] if at < len(record) else ""
