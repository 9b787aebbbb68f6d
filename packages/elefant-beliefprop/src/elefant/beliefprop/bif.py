"""Reads Bayesian networks in the Bayesian Interchange Format."""

import math
import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from elefant.beliefprop.graph import FactorGraph
from elefant.beliefprop.network_text import FilePath, network_text
from elefant.beliefprop.nodes import Factor, Node
from elefant.core.checks import Array
from elefant.core.memory import allocate

QUOTED = r'"[^"\n]*"'
# A slash or two inside a name, as in Asy/Patch, starts no comment.
COMMENT = re.compile(rf"({QUOTED})|(?<![^\s;{{}},)])//[^\n]*|/\*.*?\*/", re.S)
PROPERTY = re.compile(rf'({QUOTED})|(?<=[{{;])\s*property\s(?:{QUOTED}|[^;"])*+;', re.I)
TEXT = rf'(?:{QUOTED}|[^{{}}"]++)*+'
BLOCK = re.compile(
    rf"\s*(network|variable|probability)\b({TEXT})\{{({TEXT}(?:\{{{TEXT}\}}{TEXT})?)\}}[\s;]*", re.I
)
TYPE = re.compile(r"\s*type\s+discrete\s*\[\s*(\d+)\s*\]\s*\{(.*)\}[\s;]*", re.S | re.I)
STATEMENT = re.compile(rf'(?:{QUOTED}|[^;"]++)++')
ROW = re.compile(r"(?:(table|default)\b|\((.*)\))(.*)", re.S | re.I)
WORD = re.compile(rf'{QUOTED}|[^\s,"]+')
# Published tables are rounded, some to two figures.
ROUNDING = 0.05


def read_bif(path: FilePath) -> FactorGraph:
    """A directed graph whose names and values are strings. The file may be gzipped."""
    with network_text(path) as text:
        nodes: dict[str, Node] = {}
        factors = []
        for line, kind, header, body in sorted(_blocks(text), key=lambda b: b[1] != "variable"):
            try:
                if kind == "variable":
                    node = _variable(header, body)
                    if nodes.setdefault(str(node.name), node) is not node:
                        raise ValueError("it is declared twice")
                elif kind == "probability":
                    factors.append(_probability(nodes, header, body))
            except ValueError as error:
                raise ValueError(f"line {line}, {kind} {header}: {error}") from error
        if not nodes:
            raise ValueError("it declares no variable")
        graph = FactorGraph(factors, nodes.values(), directed=True)
        graph.require_network()
        return graph


def _blocks(text: str) -> Iterator[tuple[int, str, str, str]]:
    for ignored in (COMMENT, PROPERTY):
        text = ignored.sub(lambda found: found[1] or " " + "\n" * found[0].count("\n"), text)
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


def _names(text: str, count: int | None = None) -> list[str]:
    """Names apart by commas or spaces. Where only commas give the count, names may hold spaces."""
    words = WORD.findall(text)
    if count is not None and len(words) != count and text.count(",") == count - 1:
        words = [word.strip() for word in text.split(",")]
    return [word.strip('"') for word in words]


def _variable(header: str, body: str) -> Node:
    declared = TYPE.fullmatch(body)
    if declared is None:
        raise ValueError(f"expected 'type discrete [ N ] {{ values }};', not {body.strip()[:80]!r}")
    values = _names(declared[2], int(declared[1]))
    if len(values) != int(declared[1]):
        raise ValueError(f"it declares {declared[1]} values, but lists {len(values)}")
    return Node(values, header.strip('"'))


def _probability(nodes: dict[str, Node], header: str, body: str) -> Factor:
    names = _names(header.removeprefix("(").removesuffix(")").replace("|", " "))
    for name in names or [""]:
        if name not in nodes:
            raise ValueError(f"no variable {name!r} is declared")
    child, *parents = (nodes[name] for name in names)
    shape = tuple(len(node.domain) for node in (*parents, child))
    table = allocate(shape, float, f"the table of {child.name}")
    table.fill(np.nan)
    default = None
    for statement in filter(None, map(str.strip, STATEMENT.findall(body))):
        row = ROW.fullmatch(statement)
        if row is None:
            raise ValueError(f"expected table, default or (values), but found {statement[:40]!r}")
        if (row[1] or "").lower() == "default":
            default = _numbers(row[3], shape[-1], "default")
        elif row[1]:
            by_child = _numbers(row[3], math.prod(shape), "table").reshape(shape[-1], *shape[:-1])
            table[...] = np.moveaxis(by_child, 0, -1)
        else:
            index = _row_index(parents, row[2])
            if not math.isnan(table[index][0]):
                raise ValueError(f"the row ({row[2]}) is given twice")
            table[index] = _numbers(row[3], shape[-1], f"the row ({row[2]})")
    if default is not None:
        table[np.isnan(table[..., 0])] = default
    _require_whole(table, parents)
    return Factor([*parents, child], table)


def _row_index(parents: list[Node], text: str) -> tuple[int, ...]:
    values = _names(text, len(parents))
    if len(values) != len(parents):
        raise ValueError(f"the row ({text}) must name {len(parents)} values")
    for parent, value in zip(parents, values, strict=True):
        if value not in parent.domain:
            raise ValueError(f"{parent.name} has no value {value!r}; it has {parent.domain}")
    return tuple(parent.domain.index(value) for parent, value in zip(parents, values, strict=True))


def _numbers(text: str, count: int, what: str) -> Array:
    numbers = list(map(float, text.replace(",", " ").split()))
    if len(numbers) != count:
        raise ValueError(f"{what} has {len(numbers)} numbers, but needs {count}")
    if not all(0 <= number < math.inf for number in numbers):
        raise ValueError(f"{what} must hold probabilities, not {text.strip()[:60]}")
    return np.array(numbers)


def _require_whole(table: Array, parents: list[Node]) -> None:
    def label(index: Any) -> str:
        return "(" + ", ".join(node.domain[i] for node, i in zip(parents, index, strict=True)) + ")"

    sums = np.asarray(table.sum(-1))
    if len(missing := np.argwhere(np.isnan(sums))):
        rows = ", ".join(map(label, missing[:8])) + (", …" if len(missing) > 8 else "")
        raise ValueError(f"missing rows: {rows}" if parents else "the table is missing")
    if len(wrong := np.argwhere((np.abs(sums - 1) > ROUNDING) & (sums != 0))):
        raise ValueError(f"the row {label(wrong[0])} sums to {sums[tuple(wrong[0])]:g}, not 1")
