"""The ways in which an object is copied, all of which must preserve its behaviour."""

import copy
import pickle
import sys
import tempfile
from pathlib import Path
from typing import Any

from elefant.core import load, registry, save


def copies(original: Any) -> dict[str, Any]:
    """The object after a deep copy, after pickling and, if it is registered, after saving."""
    results = {"deepcopy": copy.deepcopy(original)}
    # Pickle cannot find a class that no module holds, which is no fault of the class.
    cls = type(original)
    if getattr(sys.modules.get(cls.__module__), cls.__qualname__, None) is cls:
        results["pickle"] = pickle.loads(pickle.dumps(original))
    if registry.find(type(original)) is not None:
        with tempfile.TemporaryDirectory() as folder:
            save(original, Path(folder, "copy.elefant"))
            results["save and load"] = load(Path(folder, "copy.elefant"))
    return results
