"""The two examples of the Elefant 0.3 manual: hinge on w8a, and winner-takes-all on dna.

Usage: python bmrm_manual.py w8a.svm.gz dna.csv
"""

import sys

import pandas as pd
from sklearn.datasets import load_svmlight_file
from sklearn.model_selection import train_test_split

from elefant.bmrm import LinearClassifier


def run(loss, X, y):
    X, X_test, y, y_test = train_test_split(X, y, random_state=0)
    model = LinearClassifier(loss, 1 / len(y), solver="bmrm", fit_intercept=False, tol=1e-3)
    accuracy = model.fit(X, y).score(X_test, y_test)
    print(f"{loss}: {model.n_iter_} iterations, J {model.objective_:.5f}, accuracy {accuracy:.3f}")
    return accuracy


def main(w8a, dna):
    table = pd.read_csv(dna)
    return (
        run("hinge", *load_svmlight_file(w8a)),
        run("winner-takes-all", table.iloc[:, :-1], table.iloc[:, -1]),
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
