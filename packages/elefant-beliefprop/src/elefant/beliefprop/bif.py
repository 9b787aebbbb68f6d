"""Reads Bayesian networks in the Bayesian Interchange Format."""

import itertools
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from elefant.beliefprop.graph import FactorGraph
from elefant.beliefprop.network_text import MOST_IMPLIED, FilePath, network_text
from elefant.beliefprop.nodes import WIDEST, Factor, Node
from elefant.core.checks import Array, brief_list

# Every pattern reads a character a bounded number of times: what is left open runs to the end.
QUOTED = r'"[^"\n]*"'
# A slash or two inside a name, as in Asy/Patch, starts no comment.
COMMENT = re.compile(rf"{QUOTED}|/(?<![^\s;{{}},)]/)/[^\n]*|/\*.*?(\*/|\Z)", re.S)
PROPERTY = re.compile(rf'{QUOTED}|(?<=[{{;])\s*+property\s(?:{QUOTED}|[^;"]++)*+;?', re.I)
TEXT = rf'(?:{QUOTED}|[^{{}}"]++)*+'
BLOCK = re.compile(
    rf"\s*(network|variable|probability)\b({TEXT})\{{({TEXT}(?:\{{{TEXT}\}}{TEXT})?)\}}[\s;]*", re.I
)
TYPE = re.compile(r"\s*type\s+discrete\s*\[\s*(\d{1,18})\s*\]\s*\{(.*)\}[\s;]*", re.S | re.I)
STATEMENT = re.compile(rf'(?:{QUOTED}|[^;"]++)++')
KEYWORD = re.compile(r"(table|default)\b(.*)", re.S | re.I)
WORD = re.compile(rf'{QUOTED}|[^\s,"]+')
# Published tables are rounded, some to two figures.
ROUNDING = 0.05
# Labels that could be longer than this are not worth listing in advance.
LONGEST_USUAL_LABEL = 200


def read_bif(path: FilePath) -> FactorGraph:
    """A directed graph whose names and values are strings. The file may be gzipped."""
    with network_text(path) as text:
        network = _Network()
        for line, kind, header, body in sorted(_blocks(text), key=lambda b: b[1] != "variable"):
            try:
                if kind == "variable":
                    network.add_variable(header.strip('"'), body)
                elif kind == "probability":
                    network.add_probability(header, body)
            except ValueError as error:
                raise ValueError(f"line {line}, {kind} {header[:200]}: {error}") from error
        if not network.nodes:
            raise ValueError("it declares no variable")
        graph = FactorGraph(network.factors, network.nodes.values(), directed=True)
        graph.require_network()
        return graph


def _blocks(text: str) -> Iterator[tuple[int, str, str, str]]:
    def blank(found: re.Match[str]) -> str:
        if found.groups() == ("",):
            line = 1 + text.count("\n", 0, found.start())
            raise ValueError(f"line {line}: a comment starts with /*, but never ends")
        return found[0] if found[0][0] == '"' else " " + "\n" * found[0].count("\n")

    if "/" in text:
        text = COMMENT.sub(blank, text)
    if "property" in text.lower():
        text = PROPERTY.sub(blank, text)
    at = len(text) - len(text.lstrip())
    line = 1 + text.count("\n", 0, at)
    while at < len(text):
        block = BLOCK.match(text, at)
        if block is None:
            raise ValueError(
                f"line {line}: expected a whole network, variable or probability block, "
                f"but found {text[at : at + 40].splitlines()[0]!r}"
            )
        yield line, block[1].lower(), block[2].strip(), block[3]
        line, at = line + block[0].count("\n"), block.end()


@dataclass
class _Network:
    """The blocks so far. ``implied`` counts the entries that ``default`` rows have filled."""

    nodes: dict[str, Node] = field(default_factory=dict)
    states: dict[str, dict[str, int]] = field(default_factory=dict)
    factors: list[Factor] = field(default_factory=list)
    implied: int = 0

    def add_variable(self, name: str, body: str) -> None:
        declared = TYPE.fullmatch(body)
        if declared is None:
            found = body.strip()[:80]
            raise ValueError(f"expected 'type discrete [ N ] {{ values }};', not {found!r}")
        values = _names(declared[2], int(declared[1]))
        if len(values) != int(declared[1]):
            raise ValueError(f"it declares {declared[1]} values, but lists {len(values)}")
        if name in self.nodes:
            raise ValueError("it is declared twice")
        self.nodes[name] = Node(values, name)
        self.states[name] = dict(zip(values, itertools.count()))

    def add_probability(self, header: str, body: str) -> None:
        names = _names(header.removeprefix("(").removesuffix(")").replace("|", " "))
        for name in names or [""]:
            if name not in self.nodes:
                raise ValueError(f"no variable {name!r} is declared")
        if len(names) > WIDEST:
            raise ValueError(f"it has {len(names)} variables; at most {WIDEST} are allowed")
        child, *parents = names
        rows = _Rows({name: self.states[name] for name in parents}, len(self.states[child]))
        if len(rows.parents) < len(parents):
            raise ValueError("it names a parent twice")
        rows.read(STATEMENT.findall(body) if '"' in body else body.split(";"))
        if rows.default is not None:
            self.implied += (rows.count - len(rows.given)) * rows.width
            if self.implied > MOST_IMPLIED:
                raise ValueError(f"default rows may fill at most {MOST_IMPLIED:,} entries in all")
        self.factors.append(Factor([self.nodes[name] for name in (*parents, child)], rows.table()))


class _Rows:
    """The rows of one probability block, by their position in its table."""

    def __init__(self, parents: dict[str, dict[str, int]], width: int) -> None:
        self.parents, self.width = parents, width
        self._shape = list(map(len, parents.values()))
        self.count = math.prod(self._shape)
        self.given: dict[int, list[float]] = {}
        self.default: list[float] | None = None

    def read(self, statements: list[str]) -> None:
        usual = self._usual_labels() if len(statements) >= self.count else {}
        for statement in filter(None, map(str.strip, statements)):
            label, closed, numbers = statement.rpartition(")")
            if closed and statement[0] == "(":
                label = label[1:]
                position = usual[label] if label in usual else self._position(label)
                self._add(position, _numbers(numbers, self.width, label))
            elif (keyword := KEYWORD.match(statement)) is None:
                raise ValueError(f"expected table, default or (values), not {statement[:40]!r}")
            elif keyword[1].lower() == "table":
                by_child = _numbers(keyword[2], self.count * self.width, "table")
                for position in range(self.count):
                    self._add(position, by_child[position :: self.count])
            elif self.default is None:
                self.default = _numbers(keyword[2], self.width, "default")
                if fault := _fault(self.default):
                    raise ValueError(f"default {fault}")
            else:
                raise ValueError("default is given twice")

    def table(self) -> Array:
        if self.default is None and len(self.given) < self.count:
            absent = (at for at in range(self.count) if at not in self.given)
            labels = list(map(self._label, itertools.islice(absent, 9)))
            rows = ", ".join(labels[:8] + ["…"] * (len(labels) > 8))
            raise ValueError(f"missing rows: {rows}" if self.parents else "the table is missing")
        if self.default is None:
            table = np.array([self.given[at] for at in range(self.count)])
        else:
            table = np.tile(self.default, (self.count, 1))
            table[list(self.given)] = np.reshape(list(self.given.values()), (-1, self.width))
        return table.reshape(*self._shape, self.width)

    def _add(self, position: int, row: list[float]) -> None:
        if self.given.setdefault(position, row) is not row:
            raise ValueError(f"the row {self._label(position)} is given twice")
        if fault := _fault(row):
            raise ValueError(f"the row {self._label(position)} {fault}")

    def _usual_labels(self) -> dict[str, int]:
        """Each row's position, by its label as most programs write it. Empty if two are alike."""
        values = [value for states in self.parents.values() for value in states]
        if max(map(len, values), default=0) * len(self.parents) > LONGEST_USUAL_LABEL:
            return {}
        labels = dict(
            zip(map(", ".join, itertools.product(*self.parents.values())), itertools.count())
        )
        return labels if len(labels) == self.count else {}

    def _position(self, label: str) -> int:
        values, position = _names(label, len(self.parents)), 0
        if len(values) != len(self.parents):
            raise ValueError(f"the row ({label[:200]}) must name {len(self.parents)} values")
        for value, (name, states) in zip(values, self.parents.items(), strict=False):
            if value not in states:
                raise ValueError(
                    f"{name} has no value {value!r}; it has {brief_list(list(states))}"
                )
            position = position * len(states) + states[value]
        return position

    def _label(self, position: int) -> str:
        values = []
        for states in reversed(self.parents.values()):
            position, state = divmod(position, len(states))
            values.append(list(states)[state])
        return f"({', '.join(reversed(values))})"


def _names(text: str, count: int | None = None) -> list[str]:
    """Names apart by commas or spaces. Where only commas give the count, names may hold spaces."""
    quoted = '"' in text
    words = WORD.findall(text) if quoted else text.replace(",", " ").split()
    if count is not None and len(words) != count and text.count(",") == count - 1:
        words = [word.strip() for word in text.split(",")]
    return [word.strip('"') for word in words] if quoted else words


def _numbers(text: str, count: int, what: str) -> list[float]:
    numbers = list(map(float, text.replace(",", " ").split()))
    if len(numbers) != count:
        raise ValueError(
            f"found {len(numbers)} numbers after {what[:200]!r}, but {count} are needed"
        )
    return numbers


def _fault(row: list[float]) -> str | None:
    total = sum(row)
    if not (min(row) >= 0 and total < math.inf):
        return f"must hold probabilities, not {brief_list(row)}"
    return f"sums to {total:g}, not 1" if total and abs(total - 1) > ROUNDING else None
