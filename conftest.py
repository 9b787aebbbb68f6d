"""Fixtures that every package's tests share."""

import os
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=40,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def data_folder():
    """The public data sets, which are not part of the repository."""
    if not os.environ.get("ELEFANT_DATA"):
        pytest.skip("ELEFANT_DATA does not name a folder of data sets")
    return Path(os.environ["ELEFANT_DATA"])


@pytest.fixture(scope="session")
def read_table(data_folder):
    """Reads ``tables/NAME.csv`` as its features and its last column."""
    import pandas as pd

    def read(name):
        table = pd.read_csv(data_folder / "tables" / f"{name}.csv")
        return table.iloc[:, :-1].to_numpy(float), np.array(table.iloc[:, -1].tolist())

    return read


@pytest.fixture(params=["baseline", "avx2", "avx512"])
def instruction_set(request):
    """Runs a test once for each instruction set, in every library that has been imported."""
    from elefant.core.native import Native

    libraries = {library: library.instruction_set for library in Native.loaded}
    if any(request.param not in library.supported for library in libraries):
        pytest.skip(f"this processor lacks {request.param}")
    for library in libraries:
        library.use(request.param)
    yield request.param
    for library, original in libraries.items():
        library.use(original)
