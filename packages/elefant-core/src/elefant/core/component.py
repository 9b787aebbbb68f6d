"""What everything in the registry shares: parameters, look-up by name, and a saved state."""

import copy
import functools
import inspect
from collections.abc import Callable
from typing import Any, ClassVar, Generic, Self, TypeVar

import numpy as np

from elefant.core.catalogue import registry

T = TypeVar("T")


class Component:
    """An object whose constructor only stores its arguments, under their own names.

    Its state, for pickles and model files, is its attributes. Whatever can be rebuilt from them
    belongs in a ``cached`` property, which is never copied or saved.

    Attributes
    ----------
    state_version
        Raise it when the saved attributes change, and convert older states in ``migrate``.
    named_parameters
        The registry kind of each parameter that also takes a name, where that is not simply
        the parameter's own name.
    """

    __slots__ = ("__dict__", "__weakref__", "_cache")
    _cache: dict[str, Any]

    state_version: ClassVar[int] = 1
    named_parameters: ClassVar[dict[str, str]] = {}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The constructor's arguments, and with ``deep`` theirs too, as ``outer__inner``."""
        parameters = {name: getattr(self, name) for name in parameter_names(type(self))}
        if deep:
            for outer, value in list(parameters.items()):
                if isinstance(value, Component):
                    parameters |= {f"{outer}__{k}": v for k, v in value.get_params().items()}
        return parameters

    def set_params(self, **parameters: Any) -> Self:
        """Change parameters. ``outer__inner`` also reaches inside one that was given by name."""
        nested: dict[str, dict[str, Any]] = {}
        for key, value in parameters.items():
            outer, _, inner = key.partition("__")
            _require_parameter(type(self), outer)
            if inner:
                nested.setdefault(outer, {})[inner] = value
            else:
                setattr(self, outer, value)
        for outer, values in nested.items():
            value = getattr(self, outer)
            if isinstance(value, str):
                value = Named(self.named_parameters.get(outer, outer), value)
            if not hasattr(value, "set_params"):
                raise ValueError(f"{outer}={value!r} has no parameter {next(iter(values))!r}")
            # A copy, as the object may also belong to another model.
            setattr(self, outer, copy.copy(value).set_params(**values))
        return self

    @classmethod
    def migrate(cls, state: dict[str, Any], version: int) -> dict[str, Any]:
        """Convert a state saved under an earlier ``state_version`` to the current one."""
        raise ValueError(f"{cls.__name__} cannot read its state version {version}")

    def _clear_caches(self) -> None:
        self._cache = {}

    def __getstate__(self) -> dict[str, Any]:
        return dict(vars(self))

    def __copy__(self) -> Self:
        # The default does the same, several times slower.
        return restore(type(self), self.__getstate__())

    def __repr__(self) -> str:
        cls: type = type(self)
        defaults = _signature(cls)
        changed = [
            f"{name}={_brief(value)}"
            for name, value in self.get_params(deep=False).items()
            if _brief(value) != _brief(defaults[name])
        ]
        return f"{type(self).__name__}({', '.join(changed)})"


class once(Generic[T]):
    """Like ``functools.cached_property``, but of two threads, both get the first result.

    The second would otherwise replace, and so free, buffers that the first has handed to C.
    """

    def __init__(self, compute: Callable[[Any], T]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> T:
        if instance is None:
            return self  # type: ignore[return-value]
        store, name = self._store(instance), self._compute.__name__
        return store[name] if name in store else store.setdefault(name, self._compute(instance))

    def _store(self, instance: Any) -> dict[str, T]:
        store: dict[str, T] = vars(instance)
        return store


class cached(once[T]):
    """``once``, but kept outside a ``Component``'s state."""

    def _store(self, instance: Any) -> dict[str, T]:
        if not hasattr(instance, "_cache"):
            instance._clear_caches()
        store: dict[str, T] = instance._cache
        return store


class Named(Component):
    """A registry name with some parameters fixed; the rest are still chosen from the data."""

    def __init__(self, kind: str, name: str, **parameters: Any) -> None:
        self.kind = kind
        self.name = name
        self.parameters = parameters

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return dict(self.parameters)

    def set_params(self, **parameters: Any) -> Self:
        for key in parameters:
            _require_parameter(registry.get(self.kind, self.name), key.partition("__")[0])
        self.parameters = self.parameters | parameters
        return self

    def create(self) -> Any:
        """The object that this stands for."""
        own = {key: value for key, value in self.parameters.items() if "__" not in key}
        nested = {key: value for key, value in self.parameters.items() if "__" in key}
        instance = registry.create(self.kind, self.name, **own)
        return instance.set_params(**nested) if nested else instance

    def __sklearn_clone__(self) -> Self:
        return copy.deepcopy(self)

    def __repr__(self) -> str:
        values = "".join(f", {key}={_brief(value)}" for key, value in self.parameters.items())
        return f"Named({self.kind!r}, {self.name!r}{values})"


def restore(cls: type[T], state: dict[str, Any]) -> T:
    """The object whose ``__getstate__`` gave ``state``."""
    instance = cls.__new__(cls)
    getattr(instance, "__setstate__", vars(instance).update)(state)
    return instance


def resolve(kind: str, given: object, protocol: type[T]) -> T:
    """The object for an argument that takes a registry name or an object."""
    if isinstance(given, str):
        given = registry.create(kind, given)
    elif isinstance(given, Named):
        given = given.create()
    if not isinstance(given, protocol):
        raise TypeError(
            f"{kind} must be a registered name or a {protocol.__name__} instance, not {given!r}"
        )
    return given


def name_of(given: object) -> str:
    """The registry name of an argument that takes a name or an object, or else its class's."""
    if isinstance(given, str | Named):
        return given if isinstance(given, str) else given.name
    entry = registry.find(type(given))
    return type(given).__name__ if entry is None else entry.name


def parameter_names(cls: type) -> list[str]:
    """The names of a constructor's arguments."""
    return list(_signature(cls))


@functools.cache
def _signature(cls: type) -> dict[str, Any]:
    arguments = list(inspect.signature(vars(_owner_of_init(cls))["__init__"]).parameters.values())
    named = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
    return {argument.name: argument.default for argument in arguments[1:] if argument.kind in named}


def _owner_of_init(cls: type) -> type:
    return next(base for base in cls.__mro__ if "__init__" in vars(base))


def _require_parameter(cls: type, name: str) -> None:
    if name not in _signature(cls):
        known = ", ".join(_signature(cls)) or "none"
        raise ValueError(f"{cls.__name__} has no parameter {name!r}; its parameters are: {known}")


def _brief(value: object) -> str:
    with np.printoptions(threshold=8, edgeitems=2, precision=4, linewidth=10**6):
        return repr(value)
