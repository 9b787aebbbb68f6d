"""What the sweeps share: generated data of any size, and the calls to time on a model."""

import pkgutil
from functools import partial

import numpy as np
from workloads import Split

SIZES = (150, 1500, 15_000)
TEST_ROWS = 500
# About 1 / the squared distance between two rows of every generator here.
SCALE = 0.03


def clusters(rows, classes=2):
    """Twenty features that mix six hidden ones, with three overlapping clusters a class."""
    rng, count = np.random.default_rng(rows), rows + TEST_ROWS
    cluster = np.arange(count) % (3 * classes)
    hidden = 1.3 * rng.normal(size=(3 * classes, 6))[cluster] + rng.normal(size=(count, 6))
    X = hidden @ rng.normal(0, 0.25, (6, 20)) + rng.normal(0, 0.2, (count, 20))
    return _split(X, cluster % classes)


def curve(rows):
    X = clusters(rows)
    X = np.vstack([X.X, X.X_test])
    noise = np.random.default_rng(1).normal(0, 0.2, len(X))
    return _split(X, np.sin(X[:, 0]) + X[:, 1] * X[:, 2] / 2 + noise)


def single(rows):
    split = clusters(rows)
    return split._replace(X=split.X.astype("f4"), X_test=split.X_test.astype("f4"))


def words(rows):
    """Thirty of 5000 words a row, drawn by Zipf's law; a few depend on the class."""
    from scipy.sparse import csr_matrix

    rng, count = np.random.default_rng(rows), rows + TEST_ROWS
    y = np.arange(count) % 2
    drawn = (5000 ** rng.random((count, 30))).astype("i4") - 1
    drawn[:, :4] = rng.integers(20, 50, (count, 4)) + 15 * y[:, None]
    X = csr_matrix((np.full(drawn.size, 0.6), drawn.ravel(), 30 * np.arange(count + 1, dtype="i4")))
    X.sum_duplicates()
    return _split(X, y)


def dna(rows):
    """Eighty letters; the second class has a motif somewhere."""
    rng, count = np.random.default_rng(rows), rows + TEST_ROWS
    y, letters = np.arange(count) % 2, rng.choice(list("ACGT"), (count, 80))
    for row in np.flatnonzero(y):
        letters[row, (at := rng.integers(70)) : at + 10] = list("TATAAGGCCT")
    return _split(list(map("".join, letters)), y)


def _split(X, y):
    return Split(X[:-TEST_ROWS], y[:-TEST_ROWS], X[-TEST_ROWS:], y[-TEST_ROWS:])


def theirs(path, **settings):
    return pkgutil.resolve_name(f"sklearn.{path}")(**settings)


def fit(build, split):
    model = build()
    return partial(model.fit, split.X, split.y)


def use(rows, build, split):
    model, X = build().fit(split.X, split.y), split.X_test[:rows]
    call = model.predict if hasattr(model, "predict") else model.transform
    return lambda: (call(X), model)[1]


CALLS = [("fit", fit), ("one", partial(use, 1)), ("all", partial(use, TEST_ROWS))]
