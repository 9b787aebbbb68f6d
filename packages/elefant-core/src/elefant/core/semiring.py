"""The semiring protocol."""

from abc import ABC, abstractmethod
from typing import Any

from elefant.core.component import Component


class Semiring(Component, ABC):
    """A commutative semiring: how potentials combine, and how a variable is eliminated.

    The methods get single values, of any type. ``elefant.core.testing.check_semiring`` tests the
    laws that inference relies on.

    Attributes
    ----------
    zero, one
        The identities of ``add`` and ``multiply``.
    """

    zero: Any = 0.0
    one: Any = 1.0

    @abstractmethod
    def add(self, a: Any, b: Any) -> Any:
        """Merge two alternatives."""

    @abstractmethod
    def multiply(self, a: Any, b: Any) -> Any:
        """Combine two potentials."""

    def inverse(self, a: Any) -> Any:
        """The value whose product with ``a`` is ``one``. Optional: it allows normalising."""
        raise NotImplementedError

    def difference(self, a: Any, b: Any) -> Any:
        """How far apart two values are, as a number. Optional: it allows a cut-off."""
        raise NotImplementedError
