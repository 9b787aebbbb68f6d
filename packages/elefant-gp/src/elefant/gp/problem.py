"""What an inference method is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from elefant.core import Kernel, Status
from elefant.core.checks import Array
from elefant.core.data import Data
from elefant.gp.likelihoods.base import Likelihood

if TYPE_CHECKING:
    from elefant.gp.posteriors.base import Posterior


def _alone(value: Any) -> Any:
    return value


@dataclass(frozen=True)
class Problem:
    """Data and hyperparameters: f ~ GP(mean, kernel), and y ~ likelihood(f(X)).

    Attributes
    ----------
    mean
        A number, or with several latent functions one for each.
    inducing, moves_inducing
        The inducing points of a sparse method, and whether their gradient is wanted.
    jitter
        What to add first to the diagonal of the matrix that is factorised. None is automatic.
    final
        False within a hyperparameter search, where a looser tolerance will do.
    total
        Adds up a number or array over all holders of rows. The sparse variational method passes
        every sum over rows through it, so ``X`` and ``y`` may be one share of the data.
    """

    kernel: Kernel
    X: Data
    y: Array
    likelihood: Likelihood
    mean: Any = 0.0
    inducing: Data = None
    moves_inducing: bool = False
    jitter: float | None = None
    final: bool = True
    total: Callable[[Any], Any] = _alone

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: Array | slice) -> "Problem":
        """The problem of some of the rows."""
        return replace(self, X=self.X[rows], y=self.y[rows], likelihood=self.likelihood.take(rows))

    def with_parameters_of(self, other: "Problem") -> "Problem":
        """These rows, with what was learnt on others."""
        likelihood = self.likelihood.with_theta(other.likelihood.theta)
        return replace(other, X=self.X, y=self.y, likelihood=likelihood)


class Slopes(NamedTuple):
    """The gradient of a log marginal likelihood; the first two go with each object's ``theta``."""

    kernel: Array
    likelihood: Array
    mean: Any
    inducing: Array | None = None


@dataclass
class Approximation:
    """The result of inference. Call only one of its two functions, once: they reuse its memory.

    Attributes
    ----------
    state
        Whatever lets the same method start warm at nearby hyperparameters.
    """

    log_marginal_likelihood: float
    gradients: Callable[[], Slopes]
    posterior: Callable[[], "Posterior"]
    status: str = Status.OPTIMAL
    iterations: int = 1
    jitter: float = 0.0
    state: Any = None
    history: Array = field(default_factory=lambda: np.zeros(0))
