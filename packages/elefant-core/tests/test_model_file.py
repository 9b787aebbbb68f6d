import io
import json
import zipfile

import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_equal

from elefant.core import Component, ModelFileError, load, registry, save
from elefant.core.files import replacing
from elefant.core.model_file import read


class Box(Component):
    def __init__(self, content=None):
        self.content = content


registry.register("part", "test-box", Box)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "m.elefant"


def rewrite(path, change):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    manifest = json.loads(members["manifest.json"])
    change(manifest, members)
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"manifest.json": json.dumps(manifest)}).items():
            archive.writestr(name, content)


@pytest.mark.parametrize(
    "value",
    [
        None,
        0.1,
        float("inf"),
        10**30,
        "=1+1\0é\ud800",
        b"\xff\0",
        (1, [2, (3,)]),
        {1: "a", (2, 3): None},
        np.float32(0.1),
        np.str_("a"),
        np.arange(6).reshape(2, 3).T,
        np.array(["a", "bc"]),
        np.array(["a", b"b", None], object),
        np.zeros((0, 3)),
        frozenset({1}),
        range(2, 9, 3),
    ],
    ids=lambda value: type(value).__name__,
)
def test_values_come_back_with_their_types(path, value):
    save(Box(value), path)
    assert type(load(path).content) is type(value)
    assert_equal(load(path).content, value)


def test_sparse_arrays_generators_and_metadata_come_back(path):
    save(Box([scipy.sparse.eye_array(3), np.random.default_rng(5)]), path, {"columns": ["a"]})
    (matrix, generator), metadata = read(path).model.content, read(path).metadata
    assert_equal(matrix.toarray(), np.eye(3))
    assert generator.random() == np.random.default_rng(5).random()
    assert metadata == {"columns": ["a"]}


@pytest.mark.parametrize("content", [len, type("Unknown", (Box,), {})()])
def test_code_is_refused_and_the_old_file_stays(path, content):
    save(Box(1), path)
    with pytest.raises(TypeError, match=r"cannot save Box\.content.*registry\.register"):
        save(Box(content), path)
    assert load(path).content == 1


def test_an_interrupted_write_leaves_the_old_file_and_nothing_else(path):
    save(Box(1), path)
    with pytest.raises(KeyboardInterrupt), replacing(path) as stream:
        stream.write(b"half")
        raise KeyboardInterrupt
    assert load(path).content == 1
    assert list(path.parent.iterdir()) == [path]


def test_every_cut_is_noticed_and_no_flipped_byte_changes_the_values(path):
    save(Box(np.arange(40.0)), path)
    whole = path.read_bytes()
    for at in range(0, len(whole), 7):
        path.write_bytes(whole[:at])
        with pytest.raises(ModelFileError, match=r"cannot load .*m\.elefant"):
            load(path)
        path.write_bytes(whole[:at] + bytes([whole[at] ^ 16]) + whole[at + 1 :])
        try:
            assert_equal(load(path).content, np.arange(40.0))
        except ModelFileError:
            continue


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda m, _: m.update(format_version=99), ModelFileError, "upgrade elefant-core"),
        (lambda m, _: m["object"].update(state_version=99), ModelFileError, "newer"),
        (
            lambda m, _: m["object"].update(name="os:system", distribution="x"),
            LookupError,
            "from x",
        ),
    ],
)
def test_a_file_that_needs_other_software_says_which(path, change, error, message):
    save(Box(1), path)
    rewrite(path, change)
    with pytest.raises(error, match=message):
        load(path)


def test_a_small_file_cannot_claim_a_huge_array(path):
    save(Box(np.zeros(1)), path)
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**12,)}
    )
    rewrite(path, lambda _, members: members.update({"arrays/0.npy": header.getvalue()}))
    with pytest.raises(ModelFileError, match="does not hold"):
        load(path)


def test_an_old_state_goes_through_migrate(path, monkeypatch):
    save(Box(2), path)
    monkeypatch.setattr(Box, "state_version", 2)
    monkeypatch.setattr(
        Box, "migrate", lambda state, version: {"content": [state["content"], version]}
    )
    assert load(path).content == [2, 1]
