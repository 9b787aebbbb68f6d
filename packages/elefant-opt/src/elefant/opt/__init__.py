"""Interior-point quadratic and linear programming, and minimisers for smooth functions."""

from elefant.opt.smooth.descent import minimize
from elefant.opt.smooth.lbfgs import LBFGS
from elefant.opt.smooth.newton_cg import NewtonCG

__all__ = ["LBFGS", "NewtonCG", "minimize"]
