"""How a file's contents become a model's rows. It is saved with the model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from elefant.cli.features import Rule, apply_rule, feature_names, texts_of
from elefant.cli.reading.data import Column, Matrix, Table
from elefant.cli.reading.options import Options
from elefant.core import Component
from elefant.core.checks import Array, brief_list
from elefant.core.data import Data, as_dense, is_sparse
from elefant.core.memory import allocate
from elefant.core.ranks import ALONE, Ranks


@dataclass(eq=False, repr=False)
class Preparation(Component):
    """Rules for a table's columns, or just a ``width``, and then an optional scaling.

    Attributes
    ----------
    named
        Whether the training columns had names. If not, columns are matched by position.
    columns
        How many columns the training table had.
    target, target_position
        The target's column in it.
    index_base
        The index of the first feature in LIBSVM files.
    """

    width: int
    rules: list[Rule] | None = None
    named: bool = False
    columns: int = 0
    target: str | None = None
    target_position: int | None = None
    index_base: int = 1
    offset: Array | None = None
    factor: Array | None = None

    @classmethod
    def of_model(cls, model: Any) -> Self:
        """For a model that was fitted from Python."""
        if not hasattr(model, "n_features_in_"):
            return cls(
                1, [{"name": "text", "position": 0, "kind": "text"}], columns=2, target_position=1
            )
        width = int(model.n_features_in_)
        if not hasattr(model, "feature_names_in_"):
            return cls(width)
        return cls(width, _plain_rules(model.feature_names_in_), True, width + 1, None, width)

    @property
    def changes_nothing(self) -> bool:
        """Whether the model's rows are simply the numbers, or the text, of the feature columns."""
        rules = self.rules or []
        whole = self.rules is None or len(rules) + (self.target is not None) == self.columns
        return whole and self.factor is None and all(r["kind"] in {"number", "text"} for r in rules)

    @property
    def known_names(self) -> list[str]:
        """The column names to look for in a file."""
        names = [*(rule["name"] for rule in self.rules or []), self.target]
        return [name for name in names if name is not None and self.named]

    @property
    def feature_names(self) -> list[str]:
        """A name for each column of the model's rows."""
        if self.rules is None:
            return [str(self.index_base + feature) for feature in range(self.width)]
        return [name for rule in self.rules for name in feature_names(rule)]

    def apply(self, data: Table | Matrix, options: Options) -> Data:
        """The model's rows for a file's contents."""
        return self.scale(
            self._from_table(data) if isinstance(data, Table) else self._from_matrix(data, options)
        )

    def learn_scaling(self, X: Data, ranks: Ranks = ALONE) -> None:
        """Standardise, without inflating rare features. Sparse columns only shrink to within 1."""
        if is_sparse(X):
            own = as_dense(abs(X).max(axis=0)).ravel() if X.shape[0] else np.zeros(X.shape[1])
            largest = np.max(ranks.each(own), axis=0)
            self.factor = 1 / np.maximum(largest, 1) if largest.max() > 1 else None
            return
        count = ranks.total(len(X))
        ends = X.max(axis=0, initial=-np.inf), -X.min(axis=0, initial=np.inf)
        extent = np.max(ranks.each(ends), axis=0).sum(axis=0)
        self.offset = ranks.total(X.sum(axis=0)) / count
        deviation = np.sqrt(ranks.total(((X - self.offset) ** 2).sum(axis=0)) / count)
        spread = np.maximum(deviation, extent / 8)
        self.factor = np.where(extent > 0, 1 / np.where(spread > 0, spread, 1), 0)

    def scale(self, X: Data) -> Data:
        """Apply the scaling, if there is one."""
        if self.factor is None:
            return X
        scaled = (X if self.offset is None else as_dense(X) - self.offset) * self.factor
        return scaled.tocsr() if is_sparse(scaled) else scaled

    def target_column(self, table: Table, given: str | None) -> Column:
        """The column that holds a table's targets."""
        if given is not None:
            return table.require(given, "--target")
        if self.named and table.has_header and self.target is not None:
            return table.require(self.target, "the target")
        used = [column.name for column, _ in self._match(table)]
        position = self.target_position
        if (
            position is not None
            and len(table.columns) == self.columns
            and table.columns[position].name not in used
        ):
            return table.columns[position]
        rest = [column for column in table.columns if column.name not in used]
        if not rest:
            raise ValueError(f"{table.source} has no column left for the target; {table.listing()}")
        return rest[-1]

    def _match(self, table: Table) -> list[tuple[Column, Rule]]:
        rules = self.rules or _plain_rules(self.feature_names)
        if self.named and table.has_header:
            found = [table.find(rule["name"]) for rule in rules]
            missing = [rule["name"] for rule, c in zip(rules, found, strict=True) if c is None]
            if missing:
                raise ValueError(
                    f"{table.source} lacks the column {brief_list(missing)}; {table.listing()}"
                )
            return [(c, rule) for c, rule in zip(found, rules, strict=True) if c is not None]
        total, target = (
            (self.columns, self.target_position) if self.rules else (self.width + 1, self.width)
        )
        count = len(table.columns)
        if count != total and (target is None or count != total - 1):
            raise ValueError(
                f"{table.source} has {count} columns, which are matched by position, but the model "
                f"expects {total}"
                + ("" if target is None else f", or {total - 1} without the target")
            )
        gone = total if count == total or target is None else target
        return [(table.columns[r["position"] - (r["position"] > gone)], r) for r in rules]

    def _from_table(self, table: Table) -> Data:
        pairs = self._match(table)
        if pairs[0][1]["kind"] == "text":
            return texts_of(pairs[0][0])
        X = allocate((len(table), self.width), np.float64, f"the features of {table.source}")
        if not len(table):
            return X
        return np.concatenate([apply_rule(*pair, table.options) for pair in pairs], axis=1, out=X)

    def _from_matrix(self, data: Matrix, options: Options) -> Data:
        if any(rule["kind"] != "number" for rule in self.rules or []):
            raise ValueError(
                f"{data.source} holds only numbers, but the model needs the columns "
                f"{brief_list(self.known_names)}"
            )
        if data.indexed:
            return self._from_indices(data, options)
        if data.X.shape[1] != self.width:
            raise ValueError(
                f"{data.source} has {data.X.shape[1]} features, but the model has {self.width}"
            )
        return data.X

    def _from_indices(self, data: Matrix, options: Options) -> Data:
        indices, end = data.X.indices, self.index_base + self.width
        least, most = indices.min(initial=end), indices.max(initial=0)
        if least < self.index_base or (self.index_base == 0 and least > 0 and most == end):
            raise ValueError(
                f"{data.source} uses the indices {least} to {most}, but the model was trained on "
                f"{self.index_base} to {end - 1}; number the features from {self.index_base}"
            )
        if most >= end:
            options.note(
                f"{data.source}: indices above {end - 1} were not in training, and are ignored"
            )
        X = data.X[:, self.index_base : end]
        X.resize((X.shape[0], self.width))
        return X


def _plain_rules(names: Sequence[str]) -> list[Rule]:
    return [
        {"name": str(n), "position": at, "kind": "number", "fill": None}
        for at, n in enumerate(names)
    ]
