import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from elefant.bmrm.gram import gram
from elefant.bmrm.rows import Rows


@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_array, sparse.csr_matrix])
def test_moments_and_columns_are_those_of_numpy(rng, instruction_set, form):
    for width in (1, 7, 8, 23, 24, 50, 127, 128):
        X = np.float32(rng.normal(size=(600, width)) * (rng.random((600, width)) < 0.5))
        rows, X = Rows(form(X if form is np.float32 else X.astype(float))), X.astype(float)
        index, factors = rng.permutation(600)[:550], rng.random(600)
        Z = np.c_[X, np.ones(600)][index]
        assert_allclose(gram(rows, index, factors[:550]), Z.T * factors[:550] @ Z, atol=1e-10)
        assert_allclose(rows.column_squares(factors), factors @ X**2)
        some = rows.take_columns(np.arange(0, width, 3))
        weights = rng.normal(size=(some.width, 1))
        assert_allclose(some.predict(weights, np.zeros(1)), X[:, ::3] @ weights, atol=1e-12)
