"""The manual's scripts on public data."""

import re
import runpy
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[3] / "docs" / "examples"


@pytest.fixture
def run(data_folder, tmp_path, monkeypatch, capsys):
    def run(script, table):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setenv("MPLBACKEND", "Agg")
        monkeypatch.setattr(sys, "argv", [script, str(data_folder / "tables" / table)])
        runpy.run_path(str(EXAMPLES / script))
        return capsys.readouterr().out

    return run


def numbers(pattern, text):
    return [float(number) for number in re.findall(pattern, text)]


def test_on_banana_the_middle_lengthscale_and_moved_points_are_best(run):
    short, middle, long, *sparse = numbers(r"lml (\S+)", run("gp_banana.py", "banana.csv"))
    twenty, eight, moved = sparse
    assert middle > max(short, long)
    assert min(twenty, moved) > eight + 100


def test_on_sonar_ep_and_kl_beat_laplace(run):
    laplace, ep, kl, *_ = numbers(r"most (\S+)", run("gp_sonar.py", "sonar.csv"))
    assert laplace < min(ep, kl)


def test_on_usps_the_two_forms_of_each_method_agree(run):
    newton, lbfgs, _, covariance, cholesky, *_ = numbers(
        r"\| (-\d\S+)", run("gp_usps.py", "usps.npz")
    )
    assert newton == lbfgs == -328.12
    assert covariance == cholesky
