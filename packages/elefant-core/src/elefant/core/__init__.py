"""The protocols that Elefant's plugins share, and the registry that finds them by name."""

from elefant.core.algebra import ProductKernel, ScaledKernel, SumKernel
from elefant.core.bound import BoundKernel
from elefant.core.catalogue import registry
from elefant.core.component import Component, Named
from elefant.core.hooks import hookimpl
from elefant.core.kernel import Kernel
from elefant.core.loss import Loss, StructuredLoss
from elefant.core.model import Model
from elefant.core.model_file import ModelFileError, load, save
from elefant.core.semiring import Semiring
from elefant.core.solver import Result, Solver, Status

__all__ = [
    "BoundKernel",
    "Component",
    "Kernel",
    "Loss",
    "Model",
    "ModelFileError",
    "Named",
    "ProductKernel",
    "Result",
    "ScaledKernel",
    "Semiring",
    "Solver",
    "Status",
    "StructuredLoss",
    "SumKernel",
    "hookimpl",
    "load",
    "registry",
    "save",
]
