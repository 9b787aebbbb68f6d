"""Our own solvers pass the check that other people's are asked to. The other kinds do so in their
packages' tests."""

import pytest

from elefant.core import problems, registry
from elefant.core.testing import check_solver

KINDS = [getattr(problems, name) for name in problems.__all__]
SOLVERS = [
    name
    for name in registry.names("solver")
    if registry.entry("solver", name).distribution
    and any(issubclass(kind, registry.get("solver", name).problem) for kind in KINDS)
]


@pytest.mark.parametrize("name", SOLVERS)
def test_solvers_conform(name):
    check_solver(registry.create("solver", name))
