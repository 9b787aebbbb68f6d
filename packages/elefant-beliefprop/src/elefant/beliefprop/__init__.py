"""Inference and learning in graphical models, over any semiring."""

from elefant.beliefprop.bif import read_bif
from elefant.beliefprop.distributions import Distribution, Table
from elefant.beliefprop.em import EM
from elefant.beliefprop.errors import ConvergenceWarning, ImpossibleEvidenceError
from elefant.beliefprop.fields_to_trees import FieldsToTrees
from elefant.beliefprop.gaussian_mixture import GaussianMixture
from elefant.beliefprop.graph import FactorGraph
from elefant.beliefprop.hmm import HMM
from elefant.beliefprop.junction_tree import JunctionTree
from elefant.beliefprop.loopy import LoopyBP
from elefant.beliefprop.nodes import Factor, Node
from elefant.beliefprop.semirings import (
    Boolean,
    FunctionSemiring,
    LogSumProduct,
    MaxProduct,
    MaxSum,
    MinProduct,
    MinSum,
    SumProduct,
)
from elefant.beliefprop.sparse import SparseTable
from elefant.beliefprop.uai import read_evidence, read_uai

__all__ = [
    "EM",
    "HMM",
    "Boolean",
    "ConvergenceWarning",
    "Distribution",
    "Factor",
    "FactorGraph",
    "FieldsToTrees",
    "FunctionSemiring",
    "GaussianMixture",
    "ImpossibleEvidenceError",
    "JunctionTree",
    "LogSumProduct",
    "LoopyBP",
    "MaxProduct",
    "MaxSum",
    "MinProduct",
    "MinSum",
    "Node",
    "SparseTable",
    "SumProduct",
    "Table",
    "read_bif",
    "read_evidence",
    "read_uai",
]
