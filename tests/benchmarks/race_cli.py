"""Whole commands, start-up included, and tuning. LIBSVM's programs must be on the PATH."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import workloads
from harness import Peer, Race


def letters(size):
    split = workloads.letter()
    if size == "whole":
        X, y = np.vstack([split.X, split.X_test]), np.append(split.y, split.y_test)
        return workloads.Split(X, y, X, y)
    if size == "100":
        return workloads.Split(*(part[:100] for part in split))
    if size == "tenfold":
        X = np.tile(split.X, (10, 1))
        noise = np.random.default_rng(0).normal(0, 0.2 * split.X.std(axis=0), X.shape)
        return split._replace(X=(X + noise).round(3), y=np.tile(split.y, 10))
    return split


def letter_files(size, form):
    from sklearn.datasets import dump_svmlight_file

    split, folder = letters(size), tempfile.TemporaryDirectory()
    for name, X, y in ("train", split.X, split.y), ("test", split.X_test, split.y_test):
        path = f"{folder.name}/{name}"
        if form == "csv":
            header = ",".join([*(f"x{column}" for column in range(X.shape[1])), "letter"])
            np.savetxt(path, np.column_stack([X, y]), "%.16g", ",", header=header, comments="")
        else:
            dump_svmlight_file(X, y, path, zero_based=False)
    return folder, split.y_test


def commands(lines, workload):
    def run():
        for words in lines:
            subprocess.run(words, cwd=workload[0].name, check=True, capture_output=True)
        return np.array(
            Path(workload[0].name, "out").read_text().split()[-len(workload[1]) :], float
        )

    return run


OURS = [
    [sys.executable, "-m", "elefant.cli", *line.split()]
    for line in (
        "train train --model svc --set C=10 --set kernel.scale=4 --no-score -o model",
        "predict model test -o out",
    )
]
LIBSVM = [
    line.split()
    for line in ("svm-train -c 10 -g 4 -m 1000 train model", "svm-predict test model out")
]
TRAIN = """import joblib, pandas, sklearn.svm
X = pandas.read_csv("train")
y = X.pop("letter")
joblib.dump(sklearn.svm.SVC(C=10, gamma=4, cache_size=1000).fit(X, y), "model")
"""
PREDICT = """import joblib, pandas
X = pandas.read_csv("test").drop(columns="letter")
pandas.Series(joblib.load("model").predict(X)).to_csv("out", index=False)
"""
PEERS = {
    "libsvm": Peer("LIBSVM", partial(commands, LIBSVM)),
    "csv": Peer(
        "scikit-learn scripts",
        partial(commands, [[sys.executable, "-c", script] for script in (TRAIN, PREDICT)]),
    ),
}


def some_letters(quarter):
    split, rows = workloads.letter(), slice(4000 * (quarter - 1), 4000 * quarter)
    return split._replace(X=split.X[rows], y=split.y[rows])


def our_search(split):
    from elefant.cli.tuning import tune
    from elefant.svm import SVC

    return lambda: tune(SVC(), split.X, split.y).model


def grid_search(split):
    from sklearn.model_selection import GridSearchCV
    from sklearn.svm import SVC

    grid = {"C": [0.1, 1, 10, 100, 1000], "gamma": 4.0 ** np.arange(-2, 4) / (16 * split.X.var())}
    return partial(GridSearchCV(SVC(), grid, n_jobs=-1).fit, split.X, split.y)


RACES = [
    *(
        Race(
            f"cli-{form}-{size}",
            partial(letter_files, size, form),
            partial(commands, OURS),
            [peer],
            lambda workload, predicted: np.mean(predicted == workload[1]),
            "accuracy",
            # On 100 rows many votes tie, and LIBSVM orders the classes differently.
            0.05 if size == "100" else 0.002,
            higher_is_better=True,
        )
        for form, peer in PEERS.items()
        for size in ("100", "split", "whole", "tenfold")
    ),
    *(
        Race(
            f"cli-tune-{quarter}",
            partial(some_letters, quarter),
            our_search,
            [Peer("GridSearchCV", grid_search)],
            lambda split, model: model.score(split.X_test, split.y_test),
            "accuracy",
            0.005,
            higher_is_better=True,
        )
        for quarter in (1, 2)
    ),
]
