"""The Kernel Hebbian Algorithm (Kim, Franz & Schölkopf, 2005), with the gains of Schraudolph,
Günter & Vishwanathan (2007).

With k′ column p of the centred matrix K′, lt the lower triangle, and step t:

    y = Ak′,   Γ = y·e_pᵀ - lt(yyᵀ)A,   λᵢ = ‖(AK′)ᵢ‖ / ‖Aᵢ‖,
    ηᵢ = gain·(‖λ‖ / λᵢ)·τ / (t + τ),   A += diag(η)Γ.

Stochastic meta-descent multiplies η by e^ρ, where ρ += μ·diag(ΓK′Bᵀ) and the trace B estimates
how A depends on ρ. AK′ is updated along with A, so memory is O(components x points).
"""

import copy
import math
from dataclasses import KW_ONLY, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from elefant.core import Component, Result, Solver, Status, checks, load, save
from elefant.core.checks import Array
from elefant.core.native import aligned_empty
from elefant.core.problems import Eigenproblem
from elefant.core.threads import checkpoint, single_threaded_blas, spans
from elefant.kha.centred_matrix import CentredMatrix, relative_residuals
from elefant.kha.native import native

GROUP = 8
BLOCK_POINTS = 96
TOLERANCE = 0.01
MOST_PASSES = 100
MOST_RETREATS = 30
SCALINGS = {None: "NONE", "reciprocal": "RECIPROCAL", "relative": "RELATIVE"}


@dataclass(eq=False, repr=False)
class HebbianState(Component):
    """Everything that a later pass needs.

    Attributes
    ----------
    matrices
        A, AK′ and B.
    rates
        Each component's ρ, η and λ.
    caution
        What the default gains have been multiplied by, after passes that diverged.
    """

    matrices: Array
    rates: Array
    row_means: Array
    seed: int
    caution: float = 1.0
    errors: list[float] = field(default_factory=list)


@dataclass(eq=False, repr=False)
class KHA(Solver):
    """A constant gain. The other variants differ only in their defaults.

    Parameters
    ----------
    gain
        None takes it from the kernel's scale, and halves it whenever a pass diverges.
    tau
        The gain decays as tau / (t + tau). Infinity keeps it, None is the number of points, and
        0 gives 1 / t.
    scaling
        None; ``"reciprocal"``, which divides by each eigenvalue; or ``"relative"``, which also
        multiplies by their norm. It begins after ``grace`` steps.
    meta_gain, trace_decay
        μ and ξ of stochastic meta-descent. 0 turns it off, and None takes it from the scale.
    update_frequency
        Steps between updates of the gains; t counts those updates.
    checkpoint
        A file that is written after each pass, and resumed from if it exists.
    """

    gain: float | None = None
    _: KW_ONLY
    tau: float | None = math.inf
    scaling: str | None = None
    grace: int = 200
    meta_gain: float | None = 0.0
    trace_decay: float = 0.99
    update_frequency: int = 1
    checkpoint: str | None = None

    problem = Eigenproblem

    def solve(self, problem: Eigenproblem) -> Result:
        matrix = CentredMatrix(problem.kernel, min(problem.cache_bytes, 32 << 20), measure=True)
        tolerance, most = problem.tol or TOLERANCE, problem.max_iter or MOST_PASSES
        with single_threaded_blas():
            state = self._first_state(matrix, problem)
            verdict = _judge(matrix, state) if state.errors else None
            while verdict is None or (verdict.gap > tolerance and len(state.errors) < most):
                state = self._stable_pass(matrix, state)
                verdict = _judge(matrix, state)
                state.errors.append(verdict.error)
                problem.report(error=verdict.error)
                if self.checkpoint is not None:
                    save(state, self.checkpoint)
        status = Status.OPTIMAL if verdict.gap <= tolerance else Status.ITERATION_LIMIT
        details = {
            "eigenvalues": verdict.values,
            "row_means": matrix.row_means,
            "history": {"reconstruction error": np.array(state.errors)},
            "A": state.matrices[0],
            "AK": state.matrices[1],
        }
        return Result(
            verdict.vectors, verdict.error, status, len(state.errors), None, verdict.gap, details
        )

    def _first_state(self, matrix: CentredMatrix, problem: Eigenproblem) -> HebbianState:
        a = problem.random.standard_normal((problem.count, len(problem.kernel)))
        ak = matrix.times(a.T).T
        # Short vectors in feature space: the rule grows them, but overshoots on long ones.
        lengths = np.sqrt(abs((a * ak).sum(axis=1, keepdims=True)))
        matrices = np.array([a, ak, 0 * a]) * 0.3 / np.where(lengths > 0, lengths, 1)
        rates = np.zeros((3, problem.count))
        rates[2] = np.linalg.norm(ak, axis=1) / np.linalg.norm(a, axis=1)
        fresh = HebbianState(matrices, rates, matrix.row_means, int(problem.random.integers(2**62)))
        if self.checkpoint is None or not Path(self.checkpoint).exists():
            return fresh
        saved = load(self.checkpoint)
        if not (
            isinstance(saved, HebbianState)
            and (saved.matrices.shape, saved.rates.shape) == (matrices.shape, rates.shape)
            and np.allclose(saved.row_means, matrix.row_means, rtol=1e-9, atol=0)
        ):
            raise ValueError(
                f"the checkpoint {self.checkpoint} is for other data, another kernel or another "
                "number of components; remove it, or name another file"
            )
        return saved

    def _stable_pass(self, matrix: CentredMatrix, state: HebbianState) -> HebbianState:
        for _ in range(MOST_RETREATS):
            moved = _run_pass(matrix, state, self._schedule(matrix, state))
            if moved is not None:
                return moved
            if self.gain is not None and self.meta_gain is not None:
                raise ValueError(
                    f"the Kernel Hebbian Algorithm diverged in pass {len(state.errors) + 1}; lower "
                    f"gain={self.gain} or meta_gain={self.meta_gain}, or leave them as None"
                )
            state.caution /= 2
            state.rates[0] = np.minimum(state.rates[0], 0)
        raise ValueError(
            f"the Kernel Hebbian Algorithm diverged on {matrix.kernel.kernel!r} at every gain "
            "tried; use solver='auto'"
        )

    def _schedule(self, matrix: CentredMatrix, state: HebbianState) -> Any:
        scaling = SCALINGS[checks.choice("scaling", self.scaling, SCALINGS)]
        frequency = checks.integer("update_frequency", self.update_frequency, at_least=1)
        count = len(matrix.kernel)
        variance = abs(matrix.kernel.diag().mean() - matrix.row_means.mean()) or 1.0
        tau = count / frequency if self.tau is None else self.tau
        gain = (0.03 if tau == math.inf else 0.15) / variance
        grace = checks.integer("grace", self.grace, at_least=0)
        if scaling == "RECIPROCAL":
            # The eigenvalues' norm then has to be in the gain, and there is no unscaled phase.
            gain, grace = gain * math.sqrt(abs(matrix.squared_norm)) / 2, 0
        defaults = {"gain": gain, "meta_gain": 0.3 / variance}
        rates = {
            name: state.caution * default
            if getattr(self, name) is None
            else checks.number(name, getattr(self, name), at_least=0)
            for name, default in defaults.items()
        }
        settings = {
            "tau": tau if tau == math.inf else checks.number("tau", tau, at_least=0),
            "scaling": getattr(native.lib, f"SCALE_{scaling}"),
            "trace_decay": checks.number("trace_decay", self.trace_decay, at_least=0, at_most=1),
        }
        return native.ffi.new(
            "Schedule *", rates | settings | {"grace": grace, "frequency": frequency}
        )


@dataclass(eq=False, repr=False, kw_only=True)
class DecayingKHA(KHA):
    """``KHA`` with a gain that decays."""

    tau: float | None = None


@dataclass(eq=False, repr=False, kw_only=True)
class EigenvalueKHA(DecayingKHA):
    """KHA/et: each component's decaying gain is divided by its estimated eigenvalue."""

    scaling: str | None = "relative"


@dataclass(eq=False, repr=False, kw_only=True)
class MetaDescentKHA(EigenvalueKHA):
    """KHA/et with stochastic meta-descent on the gains."""

    meta_gain: float | None = None


@dataclass(frozen=True)
class _Verdict:
    vectors: Array
    values: Array
    gap: float
    error: float


def _run_pass(matrix: CentredMatrix, state: HebbianState, schedule: Any) -> HebbianState | None:
    """The state after a step on each point in a random order, or None if it diverged."""
    _, components, count = state.matrices.shape
    groups, done = -(-count // GROUP), len(state.errors)
    padded = np.zeros((3, components, groups * GROUP))
    padded[:, :, :count] = state.matrices
    grouped = _aligned(padded.reshape(3, components, groups, GROUP).swapaxes(1, 2))
    rates = np.array(state.rates, float, order="C")
    arrays = [grouped[0], grouped[1], grouped[2] if schedule.meta_gain else None, *rates]
    pointers = [native.pointer(array) for array in arrays]
    structure = native.ffi.new("Hebbian *", (components, groups, *pointers))
    columns = _aligned(np.zeros((BLOCK_POINTS, groups * GROUP)))
    workspace = _aligned(np.zeros(4 * GROUP * components))
    order = np.random.default_rng([state.seed, done]).permutation(count)
    for part in spans(count, BLOCK_POINTS):
        checkpoint()
        points, step = order[part], done * count + part.start
        matrix.columns(points, columns[: len(points), :count])
        native.call(
            "hebbian_steps", structure, schedule, points, columns, len(points), step, workspace
        )
        if not np.isfinite(rates).all():
            return None
    moved = copy.copy(state)
    moved.matrices = grouped.swapaxes(1, 2).reshape(3, components, -1)[:, :, :count]
    moved.rates = rates
    # Each component tends to length 1 in feature space.
    squared_lengths = np.einsum("ij,ij->i", moved.matrices[0], moved.matrices[1])
    return moved if (abs(squared_lengths) < 4).all() else None


def _aligned(values: Array) -> Array:
    twin = aligned_empty(values.shape, values.dtype)
    twin[...] = values
    return twin


def _judge(matrix: CentredMatrix, state: HebbianState) -> _Verdict:
    """The eigenvectors that a state stands for, and the error ‖K′ - (AK′)ᵀAK′‖.

    They are the rows of AK′, as those of A still hold whatever the kernel is blind to.
    """
    ak = state.matrices[1].T
    images, lengths = matrix.times(ak), np.linalg.norm(ak, axis=0)
    squared_error = matrix.squared_norm - 2 * (ak * images).sum() + ((ak.T @ ak) ** 2).sum()
    vectors, images = (part / np.where(lengths > 0, lengths, 1) for part in (ak, images))
    values = (vectors * images).sum(axis=0)
    gap = relative_residuals(images - values * vectors, values, 1e-12 * abs(values).max()).max()
    order = np.argsort(-values, kind="stable")
    return _Verdict(vectors[:, order], values[order], float(gap), math.sqrt(max(squared_error, 0)))
