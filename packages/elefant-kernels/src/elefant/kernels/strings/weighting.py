"""How much a shared substring counts, by its length."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from elefant.core import checks
from elefant.core.checks import Array

DEFAULTS = {"constant": None, "expdecay": 2.0, "spectrum": 3, "bounded": 5}


@dataclass(frozen=True)
class Weighting:
    """A substring counts decay^-length if its length is from ``shortest`` to ``longest``."""

    shortest: int = 1
    longest: float = math.inf
    decay: float = 1.0

    @classmethod
    def named(cls, name: str, parameter: object) -> Self:
        checks.choice("weighting", name, DEFAULTS)
        parameter = DEFAULTS[name] if parameter is None else parameter
        if name == "constant":
            return cls()
        if name == "expdecay":
            return cls(decay=checks.number("parameter", parameter, at_least=1))
        length = checks.integer("parameter", parameter, at_least=1)
        return cls(length if name == "spectrum" else 1, length)

    def totals(self, length: int) -> Array:
        """The total weight of the lengths up to 0, 1, 2, ..., as far as it grows or is needed."""
        # Beyond 40 e-foldings the terms no longer change the total.
        felt = 2 + 40 / math.log(self.decay) if self.decay > 1 else math.inf
        lengths = np.arange(int(min(length, self.longest, felt)) + 1.0)
        if self.decay == 1:
            return np.maximum(lengths - (self.shortest - 1), 0)
        return np.asarray(-np.expm1(-math.log(self.decay) * lengths) / (self.decay - 1))
