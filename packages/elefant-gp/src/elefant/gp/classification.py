"""Gaussian-process classification."""

from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from scipy.special import xlogy

from elefant.core.checks import Array
from elefant.core.component import resolve
from elefant.core.data import Data
from elefant.core.estimator import ClassifierMixin
from elefant.core.ranks import ALONE, Ranks
from elefant.gp.inference.base import Inference
from elefant.gp.likelihoods.base import Likelihood
from elefant.gp.likelihoods.binary import Logit, MarginLikelihood
from elefant.gp.likelihoods.softmax import Softmax, normalise
from elefant.gp.posteriors.base import Posterior
from elefant.gp.problem import Problem
from elefant.gp.process import GaussianProcess, Targets

# The signal variance at which a kernel given by name starts.
FIRST_VARIANCE = 4.0


@dataclass(eq=False, repr=False)
class GPClassifier(ClassifierMixin, GaussianProcess):
    """Class probabilities from latent functions that are drawn from a Gaussian process.

    With two classes there is one function, which is high for ``classes_[1]``. With more, the logit
    likelihood becomes the softmax if the method takes that; otherwise each class gets a model of
    its own against the rest. The other arguments are those of ``GPRegressor``.

    Parameters
    ----------
    mean
        ``"zero"``, ``"constant"`` (learnt) or a fixed number.
    """

    _: KW_ONLY
    likelihood: Any = "logit"
    mean: Any = "zero"

    def fit(self, X: object, y: object, *, comm: Any = None) -> Self:
        """Fit labels of any type. ``comm`` replaces the model's argument."""
        with self._together(comm) as ranks:
            rows = self._training_rows(X, ranks)
            classes, labels = self._shard_labels(y, rows.shape[0], ranks)
            likelihood = self._likelihood_for(classes)
            if len(classes) > 2 and likelihood.task == "binary":
                columns = (labels == number for number in range(len(classes)))
                self._fit_separately(rows, columns, comm=ranks)
            else:
                self._fit_process(rows, self._targets(labels, len(classes), likelihood, ranks))
        self.classes_: Array = classes
        return self

    @property
    def partial_fit(self) -> Callable[..., Self]:
        """``partial_fit(X, y, classes=None, *, total_rows=None)``, with stochastic inference.

        It is one pass of minibatch steps. The first call needs all the ``classes``, if its own
        rows lack some. ``total_rows`` is the size of the whole data set: by default, the rows
        seen so far.
        """
        if not (self._streams() or hasattr(self, "stream_")):
            raise AttributeError("partial_fit needs inference='stochastic'")
        return self._partial_fit

    def _partial_fit(
        self, X: object, y: object, classes: Any = None, *, total_rows: int | None = None
    ) -> Self:
        self._require_one_process()
        fitted = hasattr(self, "stream_")
        rows = self._rows(X) if fitted else self._training_rows(X)
        present, positions = self._check_labels(y, rows.shape[0])
        known = self.classes_ if fitted else present if classes is None else np.unique(classes)
        if classes is not None and not np.array_equal(np.unique(classes), known):
            raise ValueError(f"classes={classes!r} differs from the first call's {known.tolist()}")
        if len(unknown := np.setdiff1d(present, known)):
            raise ValueError(
                f"y holds {unknown.tolist()[0]!r}, but the classes are {known.tolist()}; give all "
                "of them as classes= in the first call"
            )
        likelihood = self._likelihood_for(known)
        if len(known) > 2 and likelihood.task == "binary":
            raise ValueError("partial_fit on more than 2 classes needs likelihood='softmax'")
        labels = np.searchsorted(known, present)[positions]
        self._fit_chunk(rows, self._targets(labels, len(known), likelihood), total_rows)
        self.classes_ = known
        return self

    def predict(self, X: object) -> Array:
        """The most probable class of each row."""
        rows = self._rows(X)
        if (
            isinstance(self.likelihood_, MarginLikelihood)
            and len(self.posterior_.components()) == 1
        ):
            # These are symmetric about 0, so one Gaussian's variance cannot change the decision.
            chosen = (self._finite(self.posterior_.means(rows)) > 0).astype(int)
        else:
            chosen = self._log_probabilities(rows).argmax(axis=1)
        return np.asarray(self.classes_[chosen])

    def predict_proba(self, X: object) -> Array:
        """The probability of each of ``classes_``, averaged over the posterior."""
        return np.exp(self.predict_log_proba(X))

    def predict_log_proba(self, X: object) -> Array:
        """The logarithm of ``predict_proba``."""
        return self._log_probabilities(self._rows(X))

    def decision_function(self, X: object) -> Array:
        """With two classes the log odds of the second; with more, the log probabilities."""
        logs = self.predict_log_proba(X)
        return logs[:, 1] - logs[:, 0] if logs.shape[1] == 2 else logs

    def _baseline(self, problem: Problem) -> float:
        labels = np.maximum(problem.y, 0).astype(np.intp)
        counts = problem.total(np.bincount(labels, minlength=max(np.size(problem.mean), 2)))
        return float(xlogy(counts, counts / counts.sum()).sum())

    def _likelihood_for(self, classes: Array) -> Likelihood:
        require_two_classes(classes)
        likelihood = self._resolve_likelihood("binary", "multiclass")
        if len(classes) == 2 or type(likelihood) is not Logit:
            return likelihood
        if isinstance(self.inference, str) and self.inference == "auto":
            return Softmax()
        inference = resolve("inference", self.inference, Inference)
        return Softmax() if inference.suits(Softmax()) else likelihood

    def _targets(
        self, labels: Array, classes: int, likelihood: Likelihood, ranks: Ranks = ALONE
    ) -> Targets:
        logs = np.log(ranks.total(np.bincount(labels, minlength=classes)) + 0.5)
        if likelihood.task == "binary":
            y, constant = 2.0 * labels - 1, float(logs[1] - logs[0])
        else:
            y, constant = labels, logs - logs.mean()
        return Targets(y, likelihood, *self._resolve_mean("zero", constant), FIRST_VARIANCE, ranks)

    def _log_probabilities(self, X: Data) -> Array:
        likelihood = self.likelihood_
        if isinstance(likelihood, Softmax):
            chances = sum(
                share * _chances(likelihood, part, X)
                for share, part in self.posterior_.components()
            )
            return np.log(np.maximum(self._finite(np.asarray(chances)), 1e-300))
        if hasattr(self, "estimators_"):
            logs = self._each(lambda model: model._log_probabilities(X)[:, 1])
        else:
            labels = np.repeat([-1.0, 1.0], X.shape[0])

            def given(*moments: Array) -> Array:
                twice = (np.concatenate([part, part]) for part in moments)
                return np.asarray(likelihood.tilted(labels, *twice)[0]).reshape(2, -1).T

            logs = self._log_average(X, given)
        return np.asarray(logs - normalise(logs)[0][:, None])


def _chances(likelihood: Softmax, posterior: Posterior, X: Data) -> Array:
    roots = posterior.class_roots
    return np.concatenate(
        posterior.map_blocks(lambda new: likelihood.probabilities(*roots(new)), X)
    )


def require_two_classes(classes: Array) -> None:
    """Raise if there is nothing to tell apart."""
    if len(classes) < 2:
        raise ValueError(f"y has 1 class, {classes.tolist()[0]!r}, but needs at least 2")
