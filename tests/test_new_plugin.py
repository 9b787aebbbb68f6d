"""A plugin made from the template is built, installed, and used by name in every kind of model."""

import os
import subprocess
import sys
import zipfile

import pytest

from elefant.cli.main import main

USE = """
import pytest
from sklearn.datasets import make_moons
from elefant.cli.main import main
from elefant.core import load, registry, save
from elefant.hsic import hsic_test

assert pytest.main(["-q", "-p", "no:cacheprovider", "elefant-bell/tests"]) == 0
X, y = make_moons(60, noise=0.1, random_state=0)
for name in ("svc", "gp-classifier", "kernel-pca", "bahsic"):
    model = registry.create("model", name, kernel="bell").fit(X, y)
    save(model, "m.elefant")
    method = "predict" if hasattr(model, "predict") else "transform"
    assert (getattr(load("m.elefant"), method)(X) == getattr(model, method)(X)).all()
    assert method != "predict" or model.score(X, y) > 0.9
assert hsic_test(X, y, "bell", random_state=0).pvalue < 0.01
assert main("train sample:iris --model svc --kernel bell -o m.elefant".split()) == 0
assert main("evaluate m.elefant sample:iris".split()) == 0
"""


@pytest.mark.parametrize("flags", [[], ["--c"]])
def test_a_new_plugin_works_everywhere(flags, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["new-plugin", "elefant-bell", *flags]) == 0
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel"], cwd="elefant-bell", check=True
    )
    zipfile.ZipFile(next(tmp_path.glob("elefant-bell/dist/*.whl"))).extractall("site")
    subprocess.run([sys.executable, "-c", USE], env=os.environ | {"PYTHONPATH": "site"}, check=True)

    assert main(["predict", "m.elefant", "sample:iris"]) == 1
    assert "needs the kernel 'bell' from elefant-bell" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["gauss", "3d", "json", "a b", "."])
def test_an_unusable_name_is_refused(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["new-plugin", name]) == 1
    assert not list(tmp_path.iterdir())
