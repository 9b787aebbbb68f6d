"""Interior-point quadratic and linear programming, and minimisers for smooth functions."""

from elefant.opt.hessians.base import Hessian
from elefant.opt.hessians.dense import Dense
from elefant.opt.hessians.low_rank import LowRank
from elefant.opt.hessians.regression import Regression
from elefant.opt.mps.reader import read_mps
from elefant.opt.mps.text import MPSError
from elefant.opt.program import QuadraticProgram
from elefant.opt.qp import QPSolver, solve_lp, solve_qp
from elefant.opt.result import QPResult
from elefant.opt.smooth.descent import minimize
from elefant.opt.smooth.lbfgs import LBFGS
from elefant.opt.smooth.newton_cg import NewtonCG

__all__ = [
    "LBFGS",
    "Dense",
    "Hessian",
    "LowRank",
    "MPSError",
    "NewtonCG",
    "QPResult",
    "QPSolver",
    "QuadraticProgram",
    "Regression",
    "minimize",
    "read_mps",
    "solve_lp",
    "solve_qp",
]
