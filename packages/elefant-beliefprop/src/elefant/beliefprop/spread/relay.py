"""The sweeps of all ranks, with an exchange of boundary messages after each.

Synchronous ranks wait for every exchange. Otherwise they carry on with the last messages that
they have, and meet only after several sweeps. Convergence is always judged by a sweep that had
every message.
"""

from typing import Protocol

import numpy as np

from elefant.beliefprop.field import Schedule
from elefant.core.checks import Array
from elefant.core.rank_exchange import Exchange
from elefant.core.ranks import Ranks

# The most sweeps by which a message can be late.
LATEST = 8


class Part(Protocol):
    """One rank's share of the messages.

    Attributes
    ----------
    phases
        The steps in a sweep.
    status
        0, or why the run must end. The largest of any rank counts.
    """

    neighbours: list[int]
    phases: int
    status: int

    def step(self, phase: int) -> float:
        """Renew some messages, and return the largest change."""

    def outgoing(self) -> dict[int, Array]:
        """A new buffer for each neighbour, which makes all earlier ones needless."""

    def accept(self, arrived: dict[int, Array]) -> None:
        """Take in the bytes of those neighbours that have been heard from."""


def relay(ranks: Ranks, part: Part, schedule: Schedule) -> tuple[int, list[float]]:
    """Run to the end. Returns the status, and each sweep's largest change on any rank."""
    changes: list[float] = []
    with Exchange(ranks, part.neighbours) as post:

        def steps(phases: list[int]) -> list[float]:
            found = []
            with post.round(len(phases)):
                for number, phase in enumerate(phases):
                    if number:
                        part.accept(post.arrived())
                    found.append(0.0 if part.status or phase < 0 else part.step(phase))
                    post.send(part.outgoing())
            part.accept(post.arrived())
            return found

        # Before any sweep, the ranks tell each other their share of the priors.
        steps([-1])
        sweeps, phases = 1, list(range(part.phases))
        while len(changes) < schedule.iterations:
            found = steps(phases * sweeps) if sweeps > 1 else [steps([p])[0] for p in phases]
            changes += np.reshape(found, (sweeps, -1)).max(axis=1).tolist()
            unsettled, failed = ranks.total([not changes[-1] < schedule.tol, part.status])
            if failed or (sweeps == 1 and not unsettled):
                break
            hurries = unsettled and not schedule.synchronous
            sweeps = max(min(LATEST, schedule.iterations - len(changes) - 1), 1) if hurries else 1
    statuses, histories = zip(*ranks.each((part.status, changes)), strict=True)
    return max(statuses), np.max(histories, axis=0).tolist()
