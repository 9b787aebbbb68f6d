"""Public data sets, split for training and testing."""

from typing import Any, NamedTuple

import numpy as np
from harness import data_path


class Split(NamedTuple):
    X: Any
    y: Any
    X_test: Any
    y_test: Any


def table(name):
    """The features and the last column of a CSV file."""
    import pandas as pd

    frame = pd.read_csv(data_path(f"tables/{name}.csv"))
    return np.ascontiguousarray(frame.iloc[:, :-1], float), np.array(frame.iloc[:, -1].tolist())


def letter(binary=False):
    """Features in [0, 1]. The binary form is A to M against N to Z."""
    X, y = table("letter")
    y = (y <= "M").astype(int) if binary else np.unique(y, return_inverse=True)[1]
    return Split(X[:16000] / 15, y[:16000], X[16000:] / 15, y[16000:])


def fashion_mnist():
    arrays = np.load(data_path("tables/fashion_mnist.npz"))
    return Split(arrays["X"] / 255, arrays["y"], arrays["X_test"] / 255, arrays["y_test"])


def california_housing():
    """Standardised features, targets in units of $100,000, and a seeded split."""
    X, y = table("california_housing")
    order = np.random.default_rng(0).permutation(len(y))
    X, y = ((X - X.mean(axis=0)) / X.std(axis=0))[order], y[order] / 1e5
    return Split(X[:16000], y[:16000], X[16000:], y[16000:])


def libsvm(name):
    """A sparse data set that has a test part."""
    from sklearn.datasets import load_svmlight_files

    files = [data_path(f"sparse/{name}{part}.svm.gz") for part in ("", "_test")]
    X, y, X_test, y_test = load_svmlight_files(files)
    for matrix in (X, X_test):
        matrix.indices, matrix.indptr = matrix.indices.astype("i4"), matrix.indptr.astype("i4")
    return Split(X, y, X_test, y_test)
