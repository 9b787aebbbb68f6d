import argparse
import csv
import gzip
import json
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from elefant.opt import MPSError, command, read_mps

INF = np.inf
EVERYTHING = """\
* A comment
NAME          EVERYTHING
ROWS
 N  COST
 L  LESS
 G  MORE
 E  UPWARD
 E  DOWNWARD
 N  SPARE
 L  OPEN
COLUMNS
    A_1       COST                1.   LESS                1.
    A_1       MORE             1.D+1   SPARE               9.
    B         UPWARD              2.   DOWNWARD           -1.
    C         COST               -3.   OPEN                1.
    D         COST                0.
    E         COST                0.
    F         COST                0.
    G         COST                0.
RHS
    RHS       COST               -7.   LESS                4.
    RHS       MORE                1.   UPWARD              2.
    OTHER     MORE               99.
RANGES
    RNG       LESS              -2.5   MORE                3.
    RNG       UPWARD              1.   DOWNWARD           -2.
BOUNDS
 UP BND       A_1                 4.
 MI BND       B
 FR BND       C
 FX BND       D                   2.
 UP BND       E                  -1.
 LO BND       F                  -5.
 PL BND       F
 UP BND       G                 1e30
QUADOBJ
    A_1       A_1                 2.
    A_1       B                  -1.
    B         B                   4.
ENDATA
"""
PRODUCTION = """\
NAME plan
OBJSENSE
  MAX
ROWS
 N profit
 L wood
 L labour
COLUMNS
 chairs profit 3 wood 1
 chairs labour 1
 =tables profit 5 wood 3
 =tables labour 1
RHS
 wood 12 labour 6
ENDATA
"""


@pytest.fixture
def written(tmp_path):
    def write(content):
        path = tmp_path / "problem.mps"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.mark.parametrize(
    "content",
    [
        EVERYTHING,
        EVERYTHING.replace("A_1", "A 1"),
        "\ufeff" + EVERYTHING.replace("\n", "  \r\n\r\n"),
        "\n".join("\t".join(line.split()) for line in EVERYTHING.splitlines()),
        EVERYTHING.lower(),
        EVERYTHING.replace("BND", "   ").replace("RNG", "   "),
        EVERYTHING.replace("QUADOBJ", "QMATRIX\n B A_1 -1"),
        EVERYTHING.replace("QUADOBJ", "QSECTION COST"),
        gzip.compress(EVERYTHING.encode()),
    ],
    ids=["fixed", "blanks", "windows", "free", "lower", "unnamed", "qmatrix", "qsection", "gzip"],
)
def test_every_section_is_read_in_every_form(written, content):
    p = read_mps(written(content))
    assert (p.name.upper(), p.constant, p.maximize) == ("EVERYTHING", 7, False)
    assert [name.upper() for name in p.row_names] == ["LESS", "MORE", "UPWARD", "DOWNWARD", "OPEN"]
    assert p.c.tolist() == [1, 0, -3, 0, 0, 0, 0]
    assert p.A.toarray()[:, :3].T.tolist() == [[1, 10, 0, 0, 0], [0, 0, 2, -1, 0], [0, 0, 0, 0, 1]]
    assert p.H.toarray()[:2, :2].tolist() == [[2, -1], [-1, 4]]
    assert p.row_lower.tolist() == [1.5, 1, 2, -2, -INF]
    assert p.row_upper.tolist() == [4, 4, 3, 0, 0]
    assert p.lower.tolist() == [0, -INF, -INF, 2, -INF, -5, 0]
    assert p.upper.tolist() == [4, INF, INF, 2, -1, INF, INF]


@pytest.mark.parametrize("sense", ["OBJSENSE\n  MAX", "OBJSENSE MAXIMIZE", "OBJSENSE\nMAX"])
def test_a_maximum_comes_back_in_its_own_sign(written, sense):
    p = read_mps(written(PRODUCTION.replace("OBJSENSE\n  MAX", sense)))
    result = p.solve()
    assert result.objective == pytest.approx(24)
    np.testing.assert_allclose(result.x, [3, 3], rtol=1e-7)
    np.testing.assert_allclose(p.c + p.A.T @ result.y + result.z, 0, atol=1e-7)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("ENDATA", "", "no ENDATA line"),
        ("  MAX", "  MIN\n  MAX", "line 4: OBJSENSE must be MIN or MAX"),
        ("L wood\n", "L wood\r\n\r * note\n X\n", "line 9: a row needs"),
        ("wood 3", "wod 3", "line 11: there is no row 'wod'"),
        ("wood 3", "wood 3,5", "line 11: '3,5' is not a finite number"),
        ("wood 3", "wood nan", "'nan' is not a finite number"),
        ("wood 3", "wood", "line 11: a column needs"),
        ("chairs labour", "chairs wood", "two values in the row 'wood'"),
        ("L labour", "L wood", "declared twice"),
        ("COLUMNS", "COLUMNS\n M 'MARKER' 'INTORG'", "integer"),
        ("ENDATA", "BOUNDS\n BV B chairs\nENDATA", "integer"),
        ("ENDATA", "BOUNDS\n LO B chairs 2\n UP B chairs 1\nENDATA", "of 'chairs' is above"),
        ("ENDATA", "QCMATRIX wood\nENDATA", "'QCMATRIX' is not a section"),
        ("ENDATA", "QSECTION wood\nENDATA", "quadratic constraints"),
        (PRODUCTION, "a,b\n1,2\n", "line 1: 'a,b' is not a section"),
    ],
)
def test_a_fault_is_named_with_its_line(written, old, new, message):
    with pytest.raises(ValueError, match=f"problem.mps.*{message}"):
        read_mps(written(PRODUCTION.replace(old, new)))


def test_half_a_gzip_file_is_refused(written):
    with pytest.raises(ValueError, match="damaged gzip"):
        read_mps(written(gzip.compress(PRODUCTION.encode())[:60]))


def solve(*words):
    parser = argparse.ArgumentParser()
    command.configure(parser)
    return command.run(parser.parse_args(list(map(str, words))))


def test_the_command_prints_and_writes_the_solution(written, tmp_path, capsys):
    path, output = written(PRODUCTION), tmp_path / "plan.csv"
    assert solve(path, "--json", "-v", "-o", output) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed["x"] == pytest.approx({"chairs": 3, "=tables": 3})
    rows = list(csv.DictReader(output.read_text().splitlines()))
    assert [row["name"] for row in rows] == ["chairs", "'=tables", "wood", "labour"]
    assert [float(row["multiplier"]) for row in rows] == pytest.approx([0, 0, -1, -2], abs=1e-6)
    with pytest.raises(ValueError, match="overwrite"):
        solve(path, "-o", path)


def test_the_exit_status_says_whether_there_is_an_answer(written, capsys):
    assert solve(written(PRODUCTION), "--max-iter", 1) == 3
    assert "status: iteration-limit" in capsys.readouterr().out
    assert solve(written(PRODUCTION.replace("wood 12", "wood -1"))) == 0
    assert "status: infeasible" in capsys.readouterr().out


WORDS = [*sorted(set(EVERYTHING.split())), "", "\n", "1e308", "-1e30", "nan", "OBJNAME", "é"]


@given(st.lists(st.tuples(st.integers(0, 10**6), st.sampled_from(WORDS)), max_size=3))
def test_a_garbled_file_is_refused_by_name_or_gives_a_problem(tmp_path_factory, changes):
    parts = re.split(r"(\s+)", EVERYTHING)
    for at, word in changes:
        parts[at % len(parts)] = word
    path = tmp_path_factory.getbasetemp() / "garbled.mps"
    path.write_text("".join(parts), encoding="utf-8")
    try:
        program = read_mps(path)
    except MPSError as error:
        refusal = str(error)
    else:
        assert len(program.solve().x) == len(program.column_names)
        return
    assert "garbled.mps" in refusal


def test_a_gzip_file_that_would_fill_the_memory_is_refused_early(tmp_path, monkeypatch):
    monkeypatch.setattr("elefant.core.memory.available_memory", lambda: 10**8)
    (tmp_path / "huge.gz").write_bytes(gzip.compress(b"\n" * 2**24, 1) * 1000)
    with pytest.raises(MemoryError, match=r"huge\.gz"):
        read_mps(tmp_path / "huge.gz")
