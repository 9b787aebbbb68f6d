"""The estimator."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from elefant.core import BoundKernel, checks
from elefant.core.checks import Array
from elefant.core.component import cached
from elefant.core.data import Data, check_width, stacked
from elefant.core.estimator import ClassifierMixin, Estimator
from elefant.core.kernel import resolve_kernel
from elefant.core.memory import fits_in_memory
from elefant.core.progress import progress
from elefant.gp.classification import FIRST_VARIANCE, GPClassifier, require_two_classes
from elefant.gp.inference.base import Limits
from elefant.gp.inference.laplace import Laplace
from elefant.gp.inference.mode import Local, Mode, Newton, by_kernel
from elefant.gp.inference.refined_laplace import best_mean
from elefant.gp.inference.softmax_laplace import softmax_laplace, softmax_local, softmax_newton
from elefant.gp.likelihoods.softmax import Softmax, normalise
from elefant.gp.priors.dense import DensePrior
from elefant.gp.problem import Problem
from elefant.gp.selection.start import starting_kernel
from elefant.gp.transduction.balance import Balance
from elefant.gp.transduction.graph import GraphPreconditioner, checked_precision

# With fewer labelled rows a class, the marginal likelihood says little about the kernel.
FEWEST_TO_LEARN = 5
MOST_PRODUCTS = 1000


@dataclass(eq=False, repr=False)
class TransductiveGPClassifier(ClassifierMixin, Estimator):
    """Softmax classification whose unlabelled rows keep about the labelled class fractions.

    Parameters
    ----------
    kernel, optimize
        As in ``GPClassifier``, which learns the kernel from the labelled rows.
    tolerance
        How far each class's fraction may be from its labelled one. 0 is the extreme form, in
        which they match exactly. ``"auto"`` is the standard error of their difference.
    tol, max_iter
        Those of Newton's method.

    Attributes
    ----------
    transduction_, label_distributions_
        The label and the class probabilities of each unlabelled row.
    """

    kernel: Any = "gauss"
    _: KW_ONLY
    tolerance: Any = "auto"
    optimize: bool = True
    tol: float = 1e-6
    max_iter: int = 200
    verbose: bool = False

    def fit(
        self,
        X: object,
        y: object,
        X_unlabelled: object = None,
        *,
        guess: object = None,
        precision: object = None,
    ) -> Self:
        """Label the unlabelled rows.

        Parameters
        ----------
        guess
            A first label, or row of class probabilities, for each unlabelled row.
        precision
            The inverse form: a sparse matrix that takes the place of the kernel's inverse. Rows
            are then vertex numbers, and ``X_unlabelled`` defaults to all that ``X`` leaves.
        """
        if precision is None:
            return self._fit_kernel(X, y, X_unlabelled, guess)
        return self._fit_graph(X, y, X_unlabelled, guess, checked_precision(precision))

    def predict(self, X: object) -> Array:
        """The most probable class of each row."""
        chosen = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[chosen])

    def predict_proba(self, X: object) -> Array:
        """Class probabilities, balanced as the unlabelled rows were.

        With a kernel they are averaged over the labelled rows' refined Laplace posterior, as in
        ``GPClassifier``; ``label_distributions_`` and the inverse form use the mode alone.
        """
        self._require_fitted()
        if hasattr(self, "latent_"):
            return normalise(self.latent_[_vertices("X", X, len(self.latent_))] + self.bias_)[1]
        rows, spread = self._check_rows(X), self._spread
        roots = np.concatenate(spread.map_blocks(lambda new: spread.class_roots(new)[1], rows))
        return Softmax().probabilities(self._means(rows) + self.bias_, roots)

    def predict_latent(self, X: object) -> tuple[Array, Array]:
        """With a kernel, each class's latent mean and variance at each row."""
        self._require_fitted()
        if hasattr(self, "latent_"):
            raise ValueError("the inverse form has no variances; its means are in latent_")
        rows = self._check_rows(X)
        return self._means(rows), self._spread.moments(rows)[1]

    def _fit_kernel(self, X: object, y: object, X_unlabelled: Any, guess: object) -> Self:
        kernel = resolve_kernel(self.kernel)
        rows = self._begin_fit(X, kernel.takes)
        count, everything = rows.shape[0], rows.copy()
        if X_unlabelled is not None and np.shape(X_unlabelled)[:1] != (0,):
            named = hasattr(self, "feature_names_in_") and hasattr(X_unlabelled, "columns")
            if named:
                self._check_vectors(X_unlabelled, reset=False, keep_float32=False)
            others = kernel.check(X_unlabelled, "X_unlabelled")
            check_width(others, rows.shape[1:])
            everything = stacked([rows, others])
        classes, balance = self._balance(np.arange(count), y, np.arange(count, everything.shape[0]))
        guesses = _guesses(guess, classes, len(balance.unlabelled))
        learns = self.optimize and count >= FEWEST_TO_LEARN * len(classes)
        if learns:
            inductive = GPClassifier(self.kernel, likelihood="softmax", verbose=self.verbose)
            kernel = inductive.fit(rows, balance.labels).kernel_
        else:
            sample = everything if self.optimize else rows
            kernel = starting_kernel(self.kernel, sample, FIRST_VARIANCE, learns=False).kernel
        labelled = Problem(kernel, rows, balance.labels, Softmax(), np.zeros(len(classes)))
        Laplace().check_memory(labelled)
        bound = kernel.bind(everything)
        stored = fits_in_memory(8 * len(bound) ** 2, 0.5)
        multiply = DensePrior(labelled, bound).multiply if stored else partial(bound.expand, bound)
        newton = Newton(by_kernel(multiply), balance.local, MOST_PRODUCTS)
        mode = self._solve(newton, balance, len(bound), guesses)

        # The labelled rows' curvature gives the variances, and the evidence its volume.
        offsets, local = mode.offsets[:count], partial(softmax_local, labelled)
        alone = Mode(np.zeros_like(offsets), offsets, mode.status, mode.history)
        prior = DensePrior(labelled, kernel.bind(rows))
        laplace = softmax_laplace(prior, alone)
        volume = laplace.log_marginal_likelihood - local(offsets).value
        self.log_marginal_likelihood_ = float(mode.history[-1] + volume)
        self.kernel_, self._spread = kernel, laplace.posterior()
        # Probabilities need the mean that goes with those variances, which lies beyond the mode.
        inductive_mode = softmax_newton(prior).find(prior, Limits(self.tol, self.max_iter))
        mean = best_mean(labelled, self._spread, inductive_mode, self.max_iter)
        self._points, self._weights = everything, mode.weights.copy()
        self._weights[:count] += mean.weights - inductive_mode.weights
        return self._keep(classes, balance, mode)

    def _fit_graph(
        self, X: object, y: object, X_unlabelled: object, guess: object, precision: Any
    ) -> Self:
        count = precision.shape[0]
        labelled = _vertices("X", X, count)
        self._begin_fit(labelled[:, None])
        others = np.setdiff1d(np.arange(count), labelled)
        unlabelled = (
            others if X_unlabelled is None else _vertices("X_unlabelled", X_unlabelled, count)
        )
        repeats = np.bincount(np.concatenate([labelled, unlabelled]))
        if repeats.max() > 1:
            raise ValueError(f"vertex {repeats.argmax()} is listed twice in X and X_unlabelled")
        classes, balance = self._balance(labelled, y, unlabelled)
        newton = Newton(GraphPreconditioner(precision, labelled), balance.local, MOST_PRODUCTS)
        mode = self._solve(newton, balance, count, _guesses(guess, classes, len(unlabelled)))
        self.latent_ = mode.offsets
        return self._keep(classes, balance, mode)

    def _balance(self, labelled: Array, y: object, unlabelled: Array) -> tuple[Array, Balance]:
        classes, labels = self._check_labels(y, len(labelled))
        require_two_classes(classes)
        fractions = np.bincount(labels) / len(labels)
        if isinstance(self.tolerance, str):
            checks.choice("tolerance", self.tolerance, ["auto"])
            spread = 1 / len(labels) + 1 / max(len(unlabelled), 1)
            tolerance = np.sqrt(fractions * (1 - fractions) * spread)
        else:
            tolerance = np.full(
                len(classes), checks.number("tolerance", self.tolerance, at_least=0)
            )
        return classes, Balance(labelled, labels, unlabelled, fractions, tolerance)

    def _solve(self, newton: Newton, balance: Balance, count: int, guesses: Array | None) -> Mode:
        """The problem is not convex, so it starts from the answer to one that is."""
        tol = checks.number("tol", self.tol, above=0)
        limits = Limits(tol, checks.integer("max_iter", self.max_iter, at_least=1))
        convex: Callable[[Array], Local] = partial(balance.supervised, guesses=guesses)
        zeros = np.zeros((count, len(balance.fractions)))
        with progress(self.verbose, type(self).__name__) as report:
            newton = replace(newton, report=report)
            first = replace(newton, local=convex).resume(zeros, zeros, Limits(1.0, 100))
            return newton.resume(first.weights, first.offsets, limits)

    def _keep(self, classes: Array, balance: Balance, mode: Mode) -> Self:
        balance.local(mode.offsets)
        self.classes_, self.bias_ = classes, balance.bias
        self.label_distributions_ = normalise(mode.offsets[balance.unlabelled] + self.bias_)[1]
        self.transduction_ = classes[self.label_distributions_.argmax(axis=1)]
        self.n_iter_, self.history_ = len(mode.history), {"objective": -mode.history}
        self._record_stop(mode.status, self.n_iter_, "raise max_iter or tolerance")
        return self

    def _means(self, X: Data) -> Array:
        return self._bound.bind(X).expand(self._bound, self._weights)

    @cached
    def _bound(self) -> BoundKernel:
        return self.kernel_.bind(self._points)


def _vertices(name: str, given: object, count: int) -> Array:
    numbers = checks.floats(name, given)
    numbers = checks.vector(name, numbers, numbers.size)
    wrong = (numbers != np.round(numbers)) | (numbers < 0) | (numbers >= count)
    if wrong.any():
        raise ValueError(
            f"{name} holds {numbers[wrong][0]:g}, but the vertices are 0 to {count - 1}"
        )
    return numbers.astype(np.int64)


def _guesses(guess: object, classes: Array, count: int) -> Array | None:
    """A row of class shares for each unlabelled row."""
    if guess is None:
        return None
    given = np.asarray(guess)
    if given.shape == (count,):
        given = given[:, None] == classes
    elif given.shape != (count, len(classes)):
        raise ValueError(
            f"guess has shape {given.shape}, not ({count},) or {(count, len(classes))}"
        )
    shares = checks.finite("guess", checks.floats("guess", given))
    wrong = (shares.min(axis=1) < 0) | (abs(shares.sum(axis=1) - 1) > 1e-5)
    if wrong.any():
        raise ValueError(
            f"guess at position {wrong.argmax()} is neither one of {classes.tolist()} nor "
            "probabilities that add up to 1"
        )
    return np.asarray(shares / shares.sum(axis=1, keepdims=True))
