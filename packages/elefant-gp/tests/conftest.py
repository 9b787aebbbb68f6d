import pytest

from elefant.core.threads import single_threaded_blas


@pytest.fixture(autouse=True)
def one_blas_thread():
    """BLAS's spinning threads are many times slower when tests run side by side."""
    with single_threaded_blas():
        yield
