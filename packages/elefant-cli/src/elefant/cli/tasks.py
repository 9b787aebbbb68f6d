"""What a model does and what it needs, found without knowing the model."""

import inspect
from dataclasses import dataclass
from typing import Any, Self

from elefant.core import Named
from elefant.core.kernel import resolve_kernel


@dataclass(frozen=True)
class Task:
    """``kind`` is scikit-learn's estimator type, such as ``"classifier"``, if the model has one.

    Attributes
    ----------
    takes_text, may_take_text
        Whether its kernel works on objects, and whether it has a kernel that could be changed.
    """

    kind: str | None
    needs_target: bool
    takes_text: bool
    may_take_text: bool
    wants_scaling: bool

    @classmethod
    def of(cls, model: Any) -> Self:
        if not getattr(model, "takes_rows", True):
            raise ValueError(f"{type(model).__name__} does not learn from rows; use it from Python")
        if hasattr(model, "__sklearn_tags__"):
            tags = model.__sklearn_tags__()
            kind, needs_target = tags.estimator_type, tags.target_tags.required
        else:
            after_rows = list(inspect.signature(model.fit).parameters.values())[1:]
            kind = None
            needs_target = bool(after_rows) and after_rows[0].default is inspect.Parameter.empty
        given = getattr(model, "kernel", None)
        kernel = None if given is None else resolve_kernel(given)
        wanted = any(getattr(part, "wants_scaled_columns", False) for part in (model, kernel))
        # Parameters that the user gave to a kernel are in the data's own units.
        explicit = isinstance(given, Named) and bool(given.parameters)
        takes_text = kernel is not None and kernel.takes == "objects"
        return cls(kind, needs_target, takes_text, kernel is not None, wanted and not explicit)
