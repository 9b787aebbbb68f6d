"""Working-set decomposition with shrinking (Joachims, "Making large-scale SVM learning
practical", 1999), in rounds wide enough for kernel values to be computed in blocks.

A round takes a few hundred variables, optimises them by pair steps in C, and then moves every
gradient by their net change. Once most variables are pressed against a bound, the rest are
solved as a smaller problem of the same kind, and the others are checked afterwards.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from elefant.core import Status
from elefant.core.checks import Array
from elefant.core.threads import checkpoint
from elefant.svm.hessian import Hessian, worth_caching
from elefant.svm.native import native
from elefant.svm.variables import Optimality, Variables
from elefant.svm.working_set import next_working_set

# Variables in a round. Their block is computed afresh, so a costly kernel gets fewer.
SIZE = 768
COSTLY_SIZE = 512
# Up to this many variables, the whole Hessian is one block. Rounds would compute about as many
# values, which counts for more with a costly kernel.
WHOLE = 1400
COSTLY_WHOLE = 3000
# A round ends when its own violation is this share of the whole problem's.
ROUND_PROGRESS = 0.03
# A shrunken problem is left, and its choice of variables reviewed, at this share.
SHRUNKEN_PROGRESS = 0.03
# The most pair steps for each variable in one call of C, and in all, so that Ctrl-C is seen soon.
STEPS_PER_VARIABLE = 100
STEPS_PER_CALL = 10**5


@dataclass
class Budget:
    """Counts pair steps. Rounds are limited too, as each costs as much as many steps."""

    most_steps: int
    most_rounds: float
    report: Callable[..., None] | None = None
    steps: int = 0
    rounds: int = 0

    @property
    def spent(self) -> bool:
        return self.steps >= self.most_steps or self.rounds >= self.most_rounds


def descend(variables: Variables, hessian: Hessian, tolerance: float, budget: Budget) -> Status:
    """Improve the variables in place, with their gradients, until the gap is within tolerance."""
    size, whole = (COSTLY_SIZE, COSTLY_WHOLE) if worth_caching(hessian.kernel) else (SIZE, WHOLE)
    if len(variables) <= max(min(whole, hessian.largest_block), WHOLE):
        return _descend_whole(variables, hessian.block(None), tolerance, budget)
    working_set = np.zeros(0, np.int64)
    while True:
        optimality = variables.examine()
        if status := _reason_to_stop(optimality, tolerance, budget):
            return status
        active = _shrunken(variables, hessian, optimality) if len(working_set) else None
        if active is None:
            working_set = next_working_set(variables, optimality, working_set, size)
            moved = _round(variables, hessian, np.sort(working_set), optimality, tolerance, budget)
        else:
            target = max(tolerance, SHRUNKEN_PROGRESS * optimality.gap)
            moved = _descend_shrunken(variables, hessian, active, target, budget)
        if not moved:
            return Status.STALLED


def _reason_to_stop(optimality: Optimality, tolerance: float, budget: Budget) -> Status | None:
    checkpoint()
    if optimality.gap <= tolerance:
        return Status.OPTIMAL
    if np.isnan(optimality.gap):
        return Status.DIVERGED
    return Status.ITERATION_LIMIT if budget.spent else None


def _descend_whole(variables: Variables, block: Array, tolerance: float, budget: Budget) -> Status:
    while True:
        steps = _pair_steps(variables, block, tolerance, budget)
        if status := _reason_to_stop(variables.examine(), tolerance, budget):
            return status
        if steps == 0:
            return Status.STALLED


def _round(
    variables: Variables,
    hessian: Hessian,
    members: Array,
    optimality: Optimality,
    tolerance: float,
    budget: Budget,
) -> bool:
    part = variables.subset(members)
    # Aiming below the tolerance saves rounds that would only undo each other's small effects.
    target = max(tolerance / 2, ROUND_PROGRESS * optimality.gap)
    _pair_steps(part, hessian.block(members), target, budget)
    moved, changes = _adopt(variables, part, members)
    if len(moved):
        variables.gradient += hessian.product(moved, changes)
    return len(moved) > 0


def _shrunken(variables: Variables, hessian: Hessian, optimality: Optimality) -> Array | None:
    if not hessian.gains_by_shrinking:
        return None
    active = variables.contenders(optimality)
    return active if 2 * len(active) <= len(variables) else None


def _descend_shrunken(
    variables: Variables, hessian: Hessian, active: Array, tolerance: float, budget: Budget
) -> bool:
    part = variables.subset(active)
    descend(part, hessian.restricted(active), tolerance, budget)
    moved, changes = _adopt(variables, part, active)
    resting = np.delete(np.arange(len(variables)), active)
    variables.gradient[active] = part.gradient
    variables.gradient[resting] += hessian.product(moved, changes, resting)
    return len(moved) > 0


def _adopt(variables: Variables, part: Variables, members: Array) -> tuple[Array, Array]:
    """Take over a part's values, and return which variables changed and by how much."""
    changes = part.x - variables.x[members]
    variables.x[members] = part.x
    changed = np.flatnonzero(changes)
    return members[changed], changes[changed]


def _pair_steps(variables: Variables, block: Array, tolerance: float, budget: Budget) -> int:
    count = len(variables)
    if block.shape != (count, count):
        raise ValueError(f"the kernel has {len(block)} rows for {count} variables")
    allowed = min(
        STEPS_PER_VARIABLE * max(count, 256), STEPS_PER_CALL, budget.most_steps - budget.steps
    )
    steps: int = native.lib.pair_steps(
        variables.structure,
        native.pointer(block[0]),
        block.itemsize == 4,
        block.strides[0] // block.itemsize,
        tolerance,
        allowed,
        native.pointer(np.empty(3 * count)),
    )
    budget.steps += steps
    budget.rounds += 1
    if budget.report is not None:
        budget.report(steps)
    return steps
