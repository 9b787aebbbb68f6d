import csv

import numpy as np
import pytest
from scipy import io

from elefant.opt import read_mps, solve_qp


def published(data_folder, kind):
    with (data_folder / "qp" / "optima.csv").open() as stream:
        rows = [row for row in csv.DictReader(stream) if row["kind"] == kind]
    assert rows
    return [(data_folder / "qp" / row["file"], row) for row in rows]


def test_maros_meszaros_problems_reach_the_published_optimum(data_folder):
    for path, row in published(data_folder, "QP"):
        data = io.loadmat(path)
        result = solve_qp(
            data["P"], data["q"], A=data["A"], row_lower=data["l"], row_upper=data["u"]
        )
        assert result.converged, path.name
        expected = pytest.approx(float(row["optimum"]), rel=1e-6, abs=1e-6)
        assert result.objective + data["r"].item() == expected, path.name
        values = data["A"] @ result.x
        allowed = np.clip(values, data["l"].ravel(), data["u"].ravel())
        np.testing.assert_allclose(values, allowed, rtol=1e-6, atol=1e-6, err_msg=path.name)


def test_netlib_problems_get_the_published_verdict(data_folder):
    for path, row in published(data_folder, "LP"):
        result = read_mps(path).solve()
        assert result.status == row["status"], path.name
        if result.converged:
            assert result.objective == pytest.approx(float(row["optimum"]), rel=1e-6), path.name
