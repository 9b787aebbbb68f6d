"""Categories, whose spellings may differ in letter case, spacing or a closing full stop."""

from collections import Counter, defaultdict

import numpy as np

from elefant.cli.reading.data import Column, name_key, number_text
from elefant.cli.reading.numbers import SPREADSHEET_ERROR, parse_number
from elefant.cli.reading.options import Options
from elefant.core.checks import Array

# Short codes such as Aa and AA can differ by case alone, unless one is rare enough to be a slip.
SHORT_CODE = 2
SLIP = 0.2


def learn_levels(column: Column, options: Options) -> dict[str, int]:
    """Each category in its commonest spelling, with its number of cells, in sorted order."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for text, count in zip(_texts(column), column.counts.tolist(), strict=True):
        spellings[text if options.case == "keep" else name_key(text)][text] += count
    levels = {}
    for key, group in spellings.items():
        (usual, count), *others = sorted(group.items(), key=lambda item: (-item[1], item[0]))
        levels[usual] = group.total()
        if not others:
            continue
        if options.case is None and len(key) <= SHORT_CODE and count < (1 - SLIP) * group.total():
            raise column.error(
                _texts(column).index(others[0][0]),
                f"may or may not be {usual!r}; pass --case ignore or --case keep",
            )
        options.note(f"column {column.name!r}: {others[0][0]!r} is read as {usual!r}")
    return dict(sorted(levels.items()))


def level_numbers(column: Column, levels: list[str]) -> tuple[Array, list[str]]:
    """Each cell's position among the levels or -1, and the spellings that got -1."""
    exact = {level: number for number, level in enumerate(levels)}
    keys = Counter(map(name_key, levels))
    loose = {name_key(level): n for level, n in exact.items() if keys[name_key(level)] == 1}
    texts = _texts(column)
    found = [exact.get(text, loose.get(name_key(text), -1)) for text in texts]
    unknown = [text for text, number in zip(texts, found, strict=True) if number < 0]
    return np.array(found)[column.distinct[1]], unknown


def _texts(column: Column) -> list[str]:
    """The distinct cells, with each number in one spelling."""
    texts = []
    for at, text in enumerate(column.distinct[0]):
        if SPREADSHEET_ERROR.fullmatch(text):
            raise column.error(at, "is a spreadsheet's error; correct it or leave it empty")
        whole = text.partition(".")[0].lstrip("+-")
        plain = whole.isdecimal() and len(whole) < 16 and (whole == "0" or whole[0] != "0")
        value = parse_number(text, "point") if plain else None
        texts.append("" if text == "#N/A" else text if value is None else number_text(value))
    return texts
