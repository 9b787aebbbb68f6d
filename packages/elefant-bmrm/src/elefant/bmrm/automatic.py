"""The fixed rule behind ``solver="auto"``.

Quasi-Newton steps do not mind how the columns are scaled, but they cost the square of the width,
and kinks make them many. Dual descent is cheap at any width, but slows with the root of the
stiffness, and with columns of very different scales.
"""

from dataclasses import replace

from elefant.bmrm.curvature import DiagonalCurvature, WholeCurvature, curvature_type
from elefant.bmrm.dual_descent import DualCoordinateDescent, stiffness
from elefant.bmrm.quasi_newton import QuasiNewton
from elefant.bmrm.risk import LinearProblem, LinearRisk
from elefant.core import Result

# Up to this many weights, the Hessian of dense rows costs little.
NARROW = 300
UNEVEN = 30
# Dual descent gains each digit as slowly as the last.
TIGHT = 1e-5
# The stiffness that dual descent takes on any columns, and on even ones.
MILD = 1e3
STIFF = 1e5
# On so few values, a quasi-Newton step is mostly Python, and many epochs take less time.
FEW_ENTRIES = 30_000
# Dual descent that needs more epochs than this has met something that it is bad at.
HOPEFUL_EPOCHS = 2000
FEW_RANKS = 8


def choose_solver(risk: LinearRisk, l2: float, l1: float, tol: float) -> str:
    """The name of the solver that should be the fastest."""
    if risk.form is None:
        return "bmrm"
    if l1:
        return "quasi-newton"
    rows, curvature = risk.rows, curvature_type(risk, l1)
    wide = curvature is DiagonalCurvature or rows.width > max(rows.size[0], NARROW)
    narrow = risk.size <= NARROW and not rows.sparse
    if rows.ranks.size > 1:
        # Dual descent slows with the number of ranks, and the more so if their rows differ.
        if not (risk.has_kinks and wide):
            return "quasi-newton"
        return "dual-cd" if rows.ranks.size <= FEW_RANKS and rows.unevenness <= UNEVEN else "bmrm"
    small = rows.entries <= FEW_ENTRIES and risk.has_kinks and tol > 10 * TIGHT
    if small and stiffness(risk, l2) <= 10 * MILD and rows.unevenness <= UNEVEN:
        return "dual-cd"
    if curvature is WholeCurvature and not wide and (narrow or tol < TIGHT or not risk.has_kinks):
        return "quasi-newton"
    if (stiff := stiffness(risk, l2)) <= MILD:
        return "dual-cd"
    hard_for_newton = wide or (
        risk.has_kinks and (stiff <= STIFF or curvature is not WholeCurvature)
    )
    return "dual-cd" if hard_for_newton and rows.unevenness <= UNEVEN else "quasi-newton"


def descend_or_switch(problem: LinearProblem) -> Result:
    """Dual descent; if that does not end soon, quasi-Newton steps where they are affordable."""
    if problem.max_iter is not None or curvature_type(problem.risk, 0) is not WholeCurvature:
        return DualCoordinateDescent().solve(problem)
    result = DualCoordinateDescent().solve(replace(problem, max_iter=HOPEFUL_EPOCHS))
    if result.converged:
        return result
    result = QuasiNewton().solve(problem)
    return replace(result, details=result.details | {"switched": True})
