"""What the regressor and the classifier share: from their arguments to a fitted posterior."""

import copy
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from elefant.core import Kernel, Named, Status, checks, registry
from elefant.core.checks import Array
from elefant.core.component import name_of, resolve
from elefant.core.data import Data
from elefant.core.kernel import resolve_kernel
from elefant.core.memory import require_memory
from elefant.core.progress import progress, silent
from elefant.core.ranks import ALONE, Ranks
from elefant.gp import blas
from elefant.gp.fitted import FittedProcess, not_finite
from elefant.gp.inference.base import Inference
from elefant.gp.inference.sparse import FITC, Variational
from elefant.gp.inference.stochastic import Stochastic, Stream
from elefant.gp.likelihoods.base import Likelihood
from elefant.gp.problem import Approximation, Problem
from elefant.gp.selection.adam import fading, minibatches
from elefant.gp.selection.ascent import Ascent, Summit
from elefant.gp.selection.automatic import automatic_inference
from elefant.gp.selection.hyperprior import Hyperprior
from elefant.gp.selection.placement import moves_inducing, placement
from elefant.gp.selection.search import Search
from elefant.gp.selection.space import Space
from elefant.gp.selection.start import StartingKernel, learnt_width, starting_kernel
from elefant.gp.triangles import SPARSE_ADVICE

# The least noise that a search may find, as a share of the targets' variance.
LEAST_NOISE = 1e-8
# The sparse methods that need nothing of the rows but sums over them.
SUMMING = (Variational, Stochastic, FITC)


class Targets(NamedTuple):
    """Checked targets, and the starting values that they suggest."""

    y: Array
    likelihood: Likelihood
    mean: Any
    learns_mean: bool
    variance: float
    ranks: Ranks = ALONE


@dataclass(eq=False, repr=False)
class GaussianProcess(FittedProcess):
    """The arguments are described in ``GPRegressor``."""

    kernel: Any = "gauss"
    _: KW_ONLY
    likelihood: Any = "gaussian"
    mean: Any = "auto"
    inference: Any = "auto"
    inducing: Any = None
    optimize: bool = True
    optimize_inducing: Any = "auto"
    max_iter: int = 500
    tol: float = 1e-2
    ard: Any = "auto"
    n_restarts: int = 0
    bounds: Any = None
    fixed: Any = None
    line_search: str = "more-thuente"
    jitter: float | None = None
    random_state: Any = 0
    verbose: bool = False
    comm: Any = None

    @abstractmethod
    def _baseline(self, problem: Problem) -> float:
        """As in ``Search``."""

    def _training_rows(self, X: object, ranks: Ranks = ALONE) -> Data:
        kernel = self.kernel if isinstance(self.kernel, Kernel) else resolve_kernel(self.kernel)
        return self._begin_shard(X, ranks, kernel.takes)

    def _require_one_process(self) -> None:
        if self.comm is not None:
            raise ValueError("partial_fit runs in one process; call fit, or set comm=None")

    def _resolve_likelihood(self, *tasks: str) -> Likelihood:
        likelihood = resolve("likelihood", self.likelihood, Likelihood)
        if likelihood.task not in tasks:
            raise ValueError(
                f"likelihood={self.likelihood!r} is for {likelihood.task} targets, which "
                f"{type(self).__name__} does not take"
            )
        return copy.deepcopy(likelihood)

    def _resolve_mean(self, automatic: str, constant: Any) -> tuple[Any, bool]:
        """The starting mean, in the shape of ``constant``, and whether it is to be learnt."""
        if not isinstance(self.mean, str):
            return 0 * constant + checks.number("mean", self.mean), False
        name = checks.choice("mean", self.mean, ["auto", "zero", "constant"])
        learns = (automatic if name == "auto" else name) == "constant"
        return constant if learns else 0 * constant + 0.0, learns

    def _resolve_inference(self, targets: Targets) -> Inference:
        given, ranks = self.inference, targets.ranks
        if isinstance(given, str) and given == "auto":
            size = (targets.likelihood, int(ranks.total(len(targets.y))), np.size(targets.mean))
            given = automatic_inference(
                *size, learns=self.optimize, has_inducing=self.inducing is not None
            )
            # Free memory has a say in that, and differs between hosts.
            given = ranks.first(given)
        inference = resolve("inference", given, Inference)
        if not inference.suits(targets.likelihood):
            names = registry.names("inference")
            fitting = [
                n for n in names if registry.create("inference", n).suits(targets.likelihood)
            ]
            raise ValueError(
                f"inference={given!r} does not suit likelihood={self.likelihood!r}; these do: "
                + ", ".join(fitting)
            )
        if ranks.size > 1 and inference.sparse and not isinstance(inference, SUMMING):
            raise ValueError(f"inference={given!r} does not run over MPI; use 'variational'")
        return inference

    def _fit_process(self, X: Data, targets: Targets) -> None:
        inference = self._resolve_inference(targets)
        shows = self.verbose and targets.ranks.rank == 0
        with progress(shows, type(self).__name__) as report:
            problem, start = self._starting_problem(X, targets, inference)
            if not inference.sparse:
                inference.check_memory(problem)
            if self.optimize or inference.sparse:
                problem, search = self._search(problem, start, targets, inference, report)
                summit = (
                    search.run(problem) if self.optimize else Summit(search.place(problem), -np.inf)
                )
            else:
                summit = Summit(problem, -np.inf)
            final = replace(summit.problem, final=True, moves_inducing=False)
            with blas.threads_for(final.count):
                self._keep(inference, summit, inference.infer(final, summit.state))

    def _streams(self) -> bool:
        """Whether the inference method is the one that takes a minibatch at a time."""
        name = getattr(self.inference, "name", self.inference)
        return isinstance(name, Stochastic) or name == "stochastic"

    def _fit_chunk(self, X: Data, targets: Targets, total_rows: object) -> None:
        """One pass of minibatch steps over some more rows."""
        inference = self._resolve_inference(targets) if self._streams() else Stochastic()
        assert isinstance(inference, Stochastic)
        stream = copy.deepcopy(getattr(self, "stream_", None))
        problem, start = self._starting_problem(X, targets, inference)
        problem, search = self._search(problem, start, targets, inference, silent)
        if stream is None:
            moves = problem.moves_inducing
            problem = search.first_guess(problem, moves) if self.optimize else search.place(problem)
            stream = Stream(problem)
        else:
            # Noise that is known for each row belongs to this chunk; all else carries over.
            likelihood = targets.likelihood.with_theta(self.likelihood_.theta)
            fitted = {"mean": self.mean_, "inducing": self.inducing_points_}
            problem = replace(problem, likelihood=likelihood, **fitted)
        rows = stream.seen + len(problem) if total_rows is None else total_rows
        total = checks.integer("total_rows", rows, at_least=len(problem))
        batches = minibatches(len(problem), inference.batch_rows(problem), search.random)
        summit = Summit(problem, -np.inf, stream)
        if self.optimize:
            summit = search.follow(summit, ((rows, fading(stream)) for rows in batches), total)
            batches = iter(())
        self._keep(inference, summit, inference.absorb(summit.problem, stream, batches, total))

    def _starting_problem(
        self, X: Data, targets: Targets, inference: Inference
    ) -> tuple[Problem, StartingKernel]:
        """The problem, as yet without inducing points."""
        ranks = targets.ranks
        if hasattr(self, "stream_"):
            start = StartingKernel(self.kernel_, learnt_width(self.kernel, self.kernel_), 0.0)
        else:
            start = starting_kernel(self.kernel, X, targets.variance, self.optimize, ranks)
        jitter = None if self.jitter is None else checks.number("jitter", self.jitter, at_least=0)
        problem = Problem(
            start.kernel, X, targets.y, targets.likelihood, targets.mean, jitter=jitter, ranks=ranks
        )
        if ranks.size > 1 and not inference.sparse:
            count = problem.count
            require_memory(8 * count**2, f"a dense Gaussian process on {count} rows", SPARSE_ADVICE)
            problem = problem.gather()
        return problem, start

    def _search(
        self,
        problem: Problem,
        start: StartingKernel,
        targets: Targets,
        inference: Inference,
        report: Callable[..., None],
    ) -> tuple[Problem, Search]:
        """The search from a problem, and that problem marked if its points are to move."""
        ranks = targets.ranks
        random = ranks.first(checks.random_generator(self.random_state))
        place = placement(self.inducing, problem, random) if inference.sparse else lambda at: at
        if inference.sparse and self.optimize:
            moves = moves_inducing(self.optimize_inducing, self.inducing, problem)
            problem = replace(problem, moves_inducing=moves)
        least_noise = LEAST_NOISE * (variance_of(targets.y, ranks) or targets.variance)
        limits = (self.bounds, self.fixed) if self.optimize else (None, None)
        space = Space(problem, targets.learns_mean, least_noise, *limits)
        tol = checks.number("tol", self.tol, above=0)
        max_iter = checks.integer("max_iter", self.max_iter, at_least=0)
        widths, rescaling = start.directions(space)
        noise = space.named("likelihood__noise") & space.free & isinstance(self.kernel, str | Named)
        prior = Hyperprior(space.pack(problem), widths * space.free, noise)
        return problem, Search(
            Ascent(inference, space, prior, tol, max_iter, self.line_search, report),
            widths,
            rescaling,
            ard=checks.choice("ard", self.ard, ["auto", True, False]),
            restarts=checks.integer("n_restarts", self.n_restarts, at_least=0),
            random=random,
            baseline=self._baseline,
            place=place,
        )

    def _keep(self, inference: Inference, summit: Summit, found: Approximation) -> None:
        problem = summit.problem
        if not np.isfinite(found.log_marginal_likelihood):
            raise not_finite(problem.kernel)
        self.posterior_ = found.posterior()
        self.kernel_, self.mean_ = problem.kernel, problem.mean
        self.likelihood_ = problem.whole_likelihood()
        self.inference_ = name_of(inference)
        self.log_marginal_likelihood_ = found.log_marginal_likelihood
        self.jitter_ = found.jitter
        if inference.sparse:
            self.inducing_points_ = self.posterior_.points
        if isinstance(found.state, Stream):
            self.stream_ = found.state
        self.n_iter_ = max(len(summit.history), 1)
        curves = {"log marginal likelihood": np.array(summit.history), "inference": found.history}
        self.history_ = {name: curve for name, curve in curves.items() if len(curve)}
        if found.status != Status.OPTIMAL:
            advice = "raise inference__max_iter, or try another method"
            self._record_stop(found.status, found.iterations, advice)
        else:
            steps = len(summit.history)
            self._record_stop(summit.status, steps, "raise max_iter", converged=summit.converged)


def mean_of(values: Array, ranks: Ranks) -> float:
    """The mean of the entries on all ranks."""
    total, count = ranks.totals([values.sum(), values.size])
    return float(total / count)


def variance_of(values: Array, ranks: Ranks) -> float:
    """Their variance."""
    return mean_of((values - mean_of(values, ranks)) ** 2, ranks)
