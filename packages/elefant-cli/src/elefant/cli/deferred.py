"""Puts off importing a module until something in it is used."""

import importlib
import importlib.util
import sys
import threading
from typing import Any


def defer(name: str) -> None:
    """Let ``import name`` succeed at once. This changes the whole process, so only a program may.

    ``importlib.util.LazyLoader`` would not do: the ``import`` statement itself wakes its modules.
    """
    spec = None if name in sys.modules else importlib.util.find_spec(name)
    if spec is None or spec.loader is None:
        return
    module, loader, lock = importlib.util.module_from_spec(spec), spec.loader, threading.RLock()
    # Without its path, a package also wakes when one of its parts is imported.
    pending = [{"__path__": vars(module).pop("__path__")} if hasattr(module, "__path__") else {}]

    def wake(attribute: str) -> Any:
        with lock:
            if pending:
                vars(module).update(pending.pop())
                loader.exec_module(module)
            if attribute not in vars(module):
                raise AttributeError(f"module {name!r} has no attribute {attribute!r}")
            return vars(module)[attribute]

    vars(module)["__getattr__"] = wake
    sys.modules[name] = module
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, module)
