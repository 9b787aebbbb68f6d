import csv
import io
import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from elefant.cli.main import main


@pytest.fixture
def elefant(capsys, tmp_path, monkeypatch):
    """Runs the program in an empty folder. ``fails=True`` expects one last line of error."""
    monkeypatch.chdir(tmp_path)

    def run(command, *more, fails=False):
        status = main([*command.split(), *map(str, more)])
        out, err = capsys.readouterr()
        assert (status != 0) == fails, err
        if fails:
            assert err.splitlines()[-1].startswith("elefant: error: ")
            return err.splitlines()[-1]
        report = json.loads(out) if "--json" in command else None
        return SimpleNamespace(
            out=out, err=err, json=report, rows=list(csv.reader(io.StringIO(out)))
        )

    return run


@pytest.fixture
def customers():
    rng, count = np.random.default_rng(0), 60
    table = pd.DataFrame(
        {
            "id": [f"C{row:03}" for row in range(count)],
            "joined": pd.Timestamp("2021-01-01")
            + pd.to_timedelta(rng.integers(0, 900, count), "D"),
            "region": rng.choice(["EU", "NA", "São Paulo"], count),
            "income": rng.lognormal(8, 1, count).round(2),
            "age": rng.integers(18, 80, count),
            "change": rng.normal(size=count).round(3),
        }
    )
    keen = table.change + (table.region == "EU") + table.age / 40 > 1.5
    return table.assign(label=np.where(keen, "stay", "leave"))
