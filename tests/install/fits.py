"""A real piece of work for one installed distribution, which the argument names."""

import sys

import numpy as np

from elefant.core import registry

X = np.random.default_rng(0).normal(size=(60, 2))
y = X[:, 0] > 0
CLASSIFIERS = {
    "svm": "svc",
    "bmrm": "linear-classifier",
    "gp": "gp-classifier",
    "covertree": "knn-classifier",
}

match sys.argv[1].removeprefix("elefant-"):
    case "core":
        try:
            registry.get("model", "svc")
        except LookupError as error:
            assert "elefant-svm" in str(error)
        assert registry.names("model") == []
    case "cli":
        from elefant.cli.main import main

        assert main(["new-plugin", "mine", "--c"]) == 0
    case "kernels":
        from elefant.kernels import LinearKernel, pivoted_cholesky

        assert len(pivoted_cholesky(LinearKernel().bind(X)).pivots) == 2
    case "opt":
        from elefant.opt import solve_qp

        assert abs(solve_qp([[2]], [-2]).x[0] - 1) < 1e-6
    case "kha":
        assert registry.create("model", "kernel-pca").fit_transform(X).std() > 0.1
    case "hsic":
        assert registry.create("model", "bahsic").fit(X, y).ranking_[0] == 1
    case "beliefprop":
        from elefant.beliefprop import Factor, FactorGraph, JunctionTree, Node

        graph = FactorGraph([Factor([Node(["a", "b"], name="coin")], np.array([1.0, 3.0]))])
        assert abs(JunctionTree(graph).marginals({})["coin"][1] - 0.75) < 1e-12
    case package:
        assert registry.create("model", CLASSIFIERS[package]).fit(X, y).score(X, y) > 0.9
