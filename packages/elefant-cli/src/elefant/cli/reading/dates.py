"""Dates, as days since 1970."""

import re

import numpy as np
import pandas as pd

from elefant.cli.reading.data import Column
from elefant.cli.reading.numbers import is_missing
from elefant.core.checks import Array

_TIME = r"([T, ]+\d{1,2}:\d\d.*)?"
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_YEAR_LAST = re.compile(r"(\d{1,2})([-/.])(\d{1,2})\2(\d{4}|\d\d)" + _TIME)
_UNAMBIGUOUS = re.compile(
    rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[- ]{_MONTH}[- ,]+\d{{2,4}}"
    rf"|{_MONTH} \d\d?,? \d{{4}}){_TIME}",
    re.IGNORECASE,
)


def holds_dates(column: Column) -> bool:
    """Whether most of the filled cells look like dates."""
    texts = [] if column.is_parsed else column.distinct[0][:500]
    dated = [_is_date(text) for text in texts if not is_missing(text)]
    return 2 * sum(dated) > len(dated)


def date_order(column: Column, given: str | None, usual: str | None = None) -> str | None:
    """``"day-first"`` or ``"month-first"``, or None if the column needs neither.

    The user's word counts first, then a day above 12, then the order that is ``usual``.
    """
    if given:
        return given
    doubtful = None
    for at, text in enumerate(column.distinct[0]):
        if match := _YEAR_LAST.fullmatch(text):
            first, second = int(match[1]), int(match[3])
            if max(first, second) > 12:
                return "day-first" if first > 12 else "month-first"
            doubtful = at if doubtful is None and first != second else doubtful
    if doubtful is not None and usual is None:
        raise column.error(doubtful, "is ambiguous; pass --dates day-first or --dates month-first")
    return usual


def days(column: Column, order: str | None) -> Array:
    """A column as days since 1970 in UTC, with NaN for a missing cell."""
    texts, positions = column.distinct
    spelt = pd.Series([_year_first(text, order) if _is_date(text) else None for text in texts])
    moments = pd.to_datetime(spelt, format="mixed", utc=True, errors="coerce")
    for at in np.flatnonzero(moments.isna()):
        if not is_missing(texts[at]):
            raise column.error(at, "is not a date; write it as 2024-01-31, or leave it empty")
    elapsed = (moments - pd.Timestamp(0, unit="s", tz="UTC")) / pd.Timedelta(days=1)
    return np.asarray(elapsed, float)[positions]


def _is_date(text: str) -> bool:
    return bool(_YEAR_LAST.fullmatch(text) or _UNAMBIGUOUS.fullmatch(text))


def _year_first(text: str, order: str | None) -> str | None:
    """Spelt so that the parser cannot swap day and month to suit itself."""
    match = _YEAR_LAST.fullmatch(text)
    if not match:
        return text
    day, month = (match[1], match[3]) if order == "day-first" else (match[3], match[1])
    year = match[4] if len(match[4]) == 4 else ("19" if match[4] >= "69" else "20") + match[4]
    return f"{year}-{month:0>2}-{day:0>2}{match[5] or ''}" if int(month) <= 12 else None
