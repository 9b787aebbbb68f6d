"""Files as people save them give the clean file's numbers, or an error that says where."""

import gzip
import io
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_svmlight_file

from elefant.cli.reading.libsvm import read_libsvm
from elefant.cli.reading.numbers import parse_number
from elefant.cli.reading.options import Options
from elefant.cli.reading.sources import read_data
from elefant.cli.tasks import Task
from elefant.cli.training_data import Roles, training_data

CLASSIFIER = Task("classifier", True, False, False, False)


@pytest.fixture
def read(tmp_path):
    def read(content, roles=None, **options):
        path, settings = tmp_path / "data", Options(**options)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return training_data(read_data(str(path), settings), CLASSIFIER, roles or Roles(), settings)

    return read


def csv(table, **settings):
    return table.to_csv(index=False, **settings)


def with_cell(table, column, value, row=4):
    table = table.astype({column: object})
    table.loc[row, column] = value
    return csv(table)


def european(table):
    swapped = str.maketrans(",.", ".,")
    income = table.income.map(lambda value: f"{value:,.2f} €".translate(swapped))
    return csv(table.assign(income=income), sep=";", decimal=",", date_format="%d.%m.%Y")


FORMS = {
    "semicolons and decimal commas": lambda t: csv(t, sep=";", decimal=","),
    "quoted decimal commas": lambda t: csv(t, decimal=","),
    "European money and dates": european,
    "thousands commas": lambda t: csv(t.assign(income=t.income.map("${:,.2f}".format))),
    "tabs": lambda t: csv(t, sep="\t"),
    "spaces": lambda t: csv(t, sep=" "),
    "spaces after commas": lambda t: csv(t).replace(",", ", "),
    "everything quoted": lambda t: csv(t, quoting=1),
    "UTF-8 with a mark, CRLF": lambda t: csv(t, lineterminator="\r\n").encode("utf-8-sig"),
    "UTF-16": lambda t: csv(t, sep="\t").encode("utf-16"),
    "Windows-1252, CR": lambda t: csv(t, lineterminator="\r").encode("cp1252"),
    "gzip": lambda t: gzip.compress(csv(t).encode()),
    "a title": lambda t: "Customers 2024,,,,,,\n\n" + csv(t),
    "export details": lambda t: "Exported,2024-01-31\nRows,60\n\n" + csv(t),
    "a sep line": lambda t: "sep=;\n" + csv(t, sep=";"),
    "group names": lambda t: "who,,,money,money,money,\n" + csv(t),
    "units": lambda t: csv(t).replace("\n", "\n,,,EUR,years,%,\n", 1),
    "dashes for units": lambda t: csv(t).replace("\n", "\n,,,-,-,-,\n", 1),
    "empty rows": lambda t: csv(t).replace("\nC007", "\n\n  \n,,,,,,\nC007") + ",,,\n\n",
    "trailing commas": lambda t: csv(t).replace("\n", ",,,\n"),
    "a total and a note": lambda t: csv(t) + "Total,,,1,2,3,\n\nSource: the shop\n",
    "a repeated header": lambda t: csv(t[:30]) + csv(t[30:]),
    "a written index": lambda t: t.to_csv(),
    "R's row names": lambda t: t.to_csv(index_label=False),
    "no header": lambda t: csv(t, header=False),
    "month first": lambda t: csv(t, date_format="%m/%d/%Y"),
    "month names": lambda t: csv(t, date_format="%d %b %Y"),
    "letter case": lambda t: csv(t).replace(",EU,", ",eu,", 1).replace("stay", " Stay ", 1),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_table_reads_the_same_however_it_was_saved(form, customers, read):
    X, y, *_ = read(FORMS[form](customers))
    days = (customers.joined - pd.Timestamp("1970-01-01")).dt.days
    numbers = customers[["income", "age", "change"]]
    assert_allclose(X, np.column_stack([days, pd.get_dummies(customers.region), numbers]), 1e-15)
    assert_array_equal(y, customers.label)


def test_a_workbook_reads_like_its_text(customers, read, tmp_path):
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        pd.DataFrame({"note": ["see the next sheet"]}).to_excel(book, sheet_name="cover")
        customers.to_excel(book, sheet_name="data", index=False, startrow=2)
    assert_allclose(read((tmp_path / "book.xlsx").read_bytes()).X, read(csv(customers)).X, 1e-15)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (lambda t: with_cell(t, "income", "#DIV/0!"), "row 6, column 'income': '#DIV/0!' is not a"),
        (lambda t: with_cell(t, "income", "#DIV/0!", 0), "row 2, column 'income'"),
        (lambda t: with_cell(t, "region", "#REF!"), "row 6, column 'region'"),
        (lambda t: with_cell(t, "age", "about 40"), "row 6, column 'age'"),
        (lambda t: with_cell(t, "age", np.inf), "row 6, column 'age': 'inf' is infinite"),
        (lambda t: with_cell(t, "joined", "2021-13-45"), "row 6, column 'joined'"),
        (lambda t: csv(t).replace("C004,", "C004,7,"), "row 6 has 8 cells"),
        (lambda t: csv(t).replace("C004,", ""), "row 6 has 6 cells"),
        (lambda t: csv(t).replace("C004,", '"C004,'), "quotation mark|row 6"),
        (lambda t: csv(t[:0]), "no rows of data"),
        (lambda t: "", "no rows of data"),
        (lambda t: csv(t.iloc[:, ::-1]), "target column 'id' has 60 different values"),
        (lambda t: gzip.compress(csv(t).encode())[:200], "cut short"),
        (lambda t: "x;y\n1.234;a\n2.500;b\n", "--decimal"),
        (lambda t: "x,y\n01/02/2024,a\n03/04/2024,b\n", "--dates"),
        (lambda t: "x,y\n1,a\n2,A\n3,a\n4,A\n", "--case"),
        (lambda t: "1 1:2\n-1 1:3\n\n1 1:x\n", "line 4"),
        (lambda t: "1 1:2\n-1 1:nan\n", "line 2.*NaN"),
    ],
)
def test_what_cannot_be_read_is_named(content, message, customers, read):
    with pytest.raises(ValueError, match=message):
        read(content(customers))


def test_options_settle_what_is_ambiguous(read):
    assert_array_equal(read("x;y\n1.234;a\n2.500;b\n", decimal="comma").X, [[1234], [2500]])
    assert np.ptp(read("x,y\n01/02/2024,a\n03/02/2024,b\n", dates="day-first").X) == 2
    assert read("x,y\n1,a\n2,A\n3,a\n4,A\n", case="keep").y.tolist() == ["a", "A", "a", "A"]
    assert read("x,y\n1,a\n2,b\n3,a\n", Roles(categorical=["x"])).X.shape == (3, 3)


@pytest.mark.parametrize("missing", ["", "NA", "n/a", "?"])
def test_a_missing_number_gets_the_median_and_is_reported(missing, customers, read):
    notes = []
    X = read(with_cell(customers, "age", missing), note=notes.append).X
    assert X[4, 5] == customers.age.drop(4).median()
    assert any(re.search("'age': 1 missing, first in row 6", note) for note in notes)


def test_odd_cells_far_below_the_sample_are_handled_like_early_ones(customers, read):
    long = pd.concat([customers.drop(columns="id")] * 10, ignore_index=True)
    assert read(with_cell(long, "income", "1,234.5", 500) + ",,,,,,,,,\n").X[500, 4] == 1234.5
    with pytest.raises(ValueError, match="row 502, column 'income'"):
        read(with_cell(long, "income", "#DIV/0!", 500))


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("−1.5", -1.5),
        ("(2.5)", -2.5),
        ("3-", -3),
        ("12%", 0.12),
        ("1 234.5", 1234.5),
        ("１２", 12),
        ("-$4", -4),
        ("1e-3", 1e-3),
        (".5", 0.5),
        ("1,23", None),
        ("1.2.3", None),
        ("(4", None),
        (".", None),
    ],
)
def test_numbers_in_their_dress(text, value):
    assert parse_number(text, "point") == value


def test_libsvm_text_with_comments_query_ids_and_blank_lines(read):
    data = read("# made by hand\r\n+1 qid:3 1:0.5 3:2 # first\r\n\r\n-1 qid:3\r\n-1 qid:4 2:1\r\n")
    assert_array_equal(data.X.toarray(), [[0.5, 0, 2], [0, 0, 0], [0, 1, 0]])
    assert data.y.tolist() == [1, -1, -1]


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ("1 2:x", "is not a numeric label"),
        ("-Inf 2:1", "NaN or infinity"),
        ("1,2 2:1", "is not a numeric label"),
        ("1 2 3:4:5", "is not a numeric label"),
        ("1 99999999999:1", "is not a numeric label"),
        ("1 2:1e999", "NaN or infinity"),
        ("1 2:1 1:1 2:3", "one index twice"),
    ],
)
def test_a_bad_libsvm_line_is_named(line, problem):
    with pytest.raises(ValueError, match=f"f, line 4: {re.escape(repr(line))} .*{problem}"):
        read_libsvm("f", f"# remark\n1 1:1 2:2\n\n{line}\n-1 1:3\n")


def test_libsvm_pairs_may_come_in_any_order_and_without_labels():
    data = read_libsvm("f", "2:5 0:1\n1:-.5e1")
    assert data.y is None
    assert_array_equal(data.X.toarray(), [[1, 0, 5], [0, -5, 0]])


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.lists(st.sampled_from([*"12 \n:.-e#", "\n1 ", " 3:1", " 7:.5", " qid:2"]), max_size=12))
def test_libsvm_text_reads_as_in_scikit_learn_or_is_refused_by_line(pieces):
    text = "1 1:2\n" + "".join(pieces)
    try:
        expected = load_svmlight_file(io.BytesIO(text.encode()), zero_based=True)
    except (ValueError, OverflowError):
        expected = None
    try:
        data = read_libsvm("f", text)
    except ValueError as error:
        assert str(error).startswith("f, line ")
        return
    if expected is not None:
        assert (expected[0] != data.X).nnz == 0
        assert_array_equal(data.y, expected[1])
