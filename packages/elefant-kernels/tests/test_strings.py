from collections import Counter

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from elefant.kernels import StringKernel
from elefant.kernels.strings.suffix_index import SuffixIndex
from elefant.kernels.strings.text import Strings, Text
from elefant.kernels.strings.weighting import Weighting

WEIGHTS = {
    ("constant", None): lambda n: 1,
    ("expdecay", 1): lambda n: 1,
    ("expdecay", 1.3): lambda n: 1.3**-n,
    ("expdecay", 500): lambda n: 500.0**-n,
    ("spectrum", 1): lambda n: n == 1,
    ("spectrum", 3): lambda n: n == 3,
    ("spectrum", 11): lambda n: n == 11,
    ("bounded", 4): lambda n: n <= 4,
    ("bounded", 12): lambda n: n <= 12,
}
alphabets = st.sampled_from(["a", "ab", "acgt", "\0\1\n", "aé中\U0001f600", "abcdefghijklmnopq"])
collections = alphabets.flatmap(
    lambda a: st.lists(st.text(a, max_size=30), min_size=2, max_size=40)
)


def by_counting(first, second, weight):
    a, b = (
        [Counter(s[i:j] for j in range(len(s) + 1) for i in range(j)) for s in x]
        for x in (first, second)
    )
    return np.array(
        [[sum(weight(len(s)) * n * y[s] for s, n in x.items()) for y in b] for x in a], float
    )


@pytest.mark.parametrize("setting", WEIGHTS, ids=str)
@given(strings=collections)
def test_every_method_equals_brute_force(setting, strings):
    kernel, half = StringKernel(*setting, normalize=False), len(strings) // 2
    expected = by_counting(strings, strings, WEIGHTS[setting])
    alpha = np.random.default_rng(0).normal(size=(len(strings) - half, 2))
    cross = expected[:half, half:]
    assert_allclose(kernel.gram(strings), expected, rtol=1e-12)
    assert_allclose(kernel.diag(strings), expected.diagonal(), rtol=1e-12)
    assert_allclose(kernel.gram(strings[:half], strings[half:]), cross, rtol=1e-12)
    assert_allclose(kernel.expand(strings[:half], strings[half:], alpha), cross @ alpha, atol=1e-9)
    lengths = np.sqrt(np.where(expected.diagonal() > 0, expected.diagonal(), 1))
    assert_allclose(StringKernel(*setting).gram(strings), expected / np.outer(lengths, lengths))


@settings(max_examples=150)
@given(collections, st.integers(1, 9))
def test_suffixes_come_out_sorted(strings, repeats):
    text = Text.join(Strings.encode([string * repeats for string in strings[:6]]))
    symbols = text.symbols.tolist()
    assert text.sorted_suffixes()[0].tolist() == sorted(
        range(len(symbols)), key=lambda at: symbols[at:]
    )


@pytest.mark.parametrize("setting", [("constant", None), ("bounded", 6), ("spectrum", 14)])
def test_an_expansion_equals_the_matrix_on_larger_sets(setting, rng, instruction_set):
    genome = "".join(rng.choice(list("acgt"), 3000))
    reads = [genome[at : at + size] for at, size in rng.integers(0, [2900, 200], (600, 2))]
    kernel, alpha = StringKernel(*setting), rng.normal(size=300)
    expected = kernel.gram(reads)[:300, 300:] @ alpha
    assert_allclose(kernel.expand(reads[:300], reads[300:], alpha), expected, atol=1e-10)
    assert_allclose((2 * kernel).gram(reads[:300], reads[300:]) @ alpha, 2 * expected, atol=1e-10)


def test_a_million_equal_letters_do_not_overflow():
    n, kernel = 10**6, StringKernel(normalize=False)
    expected = n * (n + 1) * (2 * n + 1) // 6
    assert kernel.value("a" * n, "a" * n) == pytest.approx(expected, rel=1e-9)
    assert kernel.expand(["a" * n], ["a" * n], [1.0])[0] == pytest.approx(expected, rel=1e-9)


def test_a_character_is_one_symbol_and_a_byte_is_too():
    kernel = StringKernel("spectrum", 1, normalize=False)
    assert kernel.value("é中\ud800", "中é\ud800") == 3
    assert kernel.value("é".encode(), b"\xc3\0") == 1


def test_the_index_takes_at_most_21_bytes_a_character():
    strings = Strings.encode(["中文 text" * 50] * 20)
    assert SuffixIndex(strings, Weighting(), np.ones((20, 1))).nbytes <= 21 * strings.lengths.sum()


@pytest.mark.parametrize(
    ("kernel", "X", "error", "message"),
    [
        (StringKernel("spectra"), ["a"], ValueError, "weighting='spectra' must be one of"),
        (StringKernel("expdecay", 0.5), ["a"], ValueError, "parameter=0.5 must be at least 1"),
        (StringKernel("spectrum", 2.5), ["a"], ValueError, "whole number"),
        (StringKernel(), ["a", None], ValueError, "None at position 1"),
        (StringKernel(), ["a", 7], TypeError, "7 at position 1"),
        (StringKernel(), "abc", TypeError, "sequence of examples, not one str"),
    ],
)
def test_bad_input_is_named(kernel, X, error, message):
    with pytest.raises(error, match=message):
        kernel.gram(X)
