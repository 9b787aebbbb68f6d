import itertools

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import norm

from elefant.beliefprop import (
    EM,
    HMM,
    Factor,
    FactorGraph,
    ImpossibleEvidenceError,
    JunctionTree,
    Node,
)
from elefant.core.testing import check_model

LOOP = ["ab", "bc", "cd", "da"]


def network(scopes, rng=None, directed=False):
    nodes = {name: Node(["no", "yes"], name) for name in "abcd"}
    tables = [None if rng is None else rng.uniform(0.1, 1, [2] * len(scope)) for scope in scopes]
    factors = [Factor(map(nodes.get, s), table) for s, table in zip(scopes, tables, strict=True)]
    return FactorGraph(factors, nodes.values(), directed=directed)


def observations(rng, missing):
    rows = JunctionTree(network(LOOP, rng)).sample(size=300, random_state=rng)
    return [{name: value for name, value in row.items() if rng.random() >= missing} for row in rows]


@pytest.mark.parametrize("semiring", ["sum-product", "max-product"])
@pytest.mark.parametrize(
    "scopes, directed", [(LOOP, False), (LOOP[:3], False), (["a", "ab", "ac", "bcd"], True)]
)
def test_em_never_lowers_the_likelihood(scopes, directed, semiring, rng):
    rows = observations(rng, 0.3)
    em = EM(network(scopes, None, directed), semiring, max_iter=15, tol=0, random_state=0).fit(rows)
    history = em.history_["log likelihood"]
    assert np.diff(history).min() > -1e-9
    assert history[-1] > history[0]
    given, whole = JunctionTree(em.graph_, semiring), JunctionTree(em.graph_).log_partition()
    assert history[-1] == pytest.approx(sum(given.log_partition(row) - whole for row in rows))


@pytest.mark.parametrize("scopes, engine", [(LOOP, "junction-tree"), (LOOP[:3], "loopy")])
def test_complete_data_gives_the_observed_marginals(scopes, engine, rng):
    frame = pd.DataFrame(observations(rng, 0))
    tree = JunctionTree(
        EM(network(scopes), engine=engine, tol=1e-12, random_state=0).fit(frame).graph_
    )
    for a, b in scopes:
        assert_allclose(tree.joint([a, b]), pd.crosstab(frame[a], frame[b]) / len(frame), atol=1e-5)


def test_em_names_an_impossible_observation():
    graph = FactorGraph([Factor([Node([0, 1], "a")], [1, 0])])
    with pytest.raises(ImpossibleEvidenceError, match="observation 2"):
        EM(graph).fit({"a": [0, None, 1]})
    assert EM(graph).fit({"a": [0, None, 1]}, sample_weight=[1, 1, 0]).log_likelihood_ == 0


@pytest.mark.parametrize("k, length", [(1, 3), (3, 5), (9, 3)])
@pytest.mark.parametrize("kind", ["categorical", "gaussian"])
def test_an_hmm_equals_enumeration(instruction_set, kind, k, length, rng):
    start, transition = rng.dirichlet(np.ones(k)), rng.dirichlet(np.ones(k), k)
    if kind == "categorical":
        emission, sequence = rng.dirichlet(np.ones(4), k), rng.integers(4, size=length)
        model, likelihoods = HMM.from_parameters(start, transition, emission), emission.T[sequence]
    else:
        means, sequence = rng.normal(size=(k, 2)), rng.normal(size=(length, 2))
        model = HMM.from_parameters(start, transition, means=means, variances=np.full((k, 2), 4))
        likelihoods = norm.pdf(sequence[:, None], means, 2).prod(2)
    sequence = sequence.astype(float)
    sequence[1], likelihoods[1] = np.nan, 1
    paths = np.array(list(itertools.product(range(k), repeat=length)))
    weights = start[paths[:, 0]] * transition[paths[:, :-1], paths[:, 1:]].prod(1)
    weights *= likelihoods[np.arange(length), paths].prod(1)
    assert model.score([sequence, sequence]) == pytest.approx(2 * np.log(weights.sum()))
    assert_array_equal(model.predict(sequence), paths[weights.argmax()])
    posterior = np.array([np.bincount(states, weights) for states in paths.T]) / weights.sum()
    assert_allclose(model.predict_proba(sequence), posterior)
    pairs = np.zeros((k, k))
    np.add.at(pairs, (paths[:, :-1], paths[:, 1:]), weights[:, None])
    model.set_params(max_iter=1, tol=0).fit([sequence])
    assert_allclose(model.transition_, pairs / pairs.sum(1, keepdims=True))
    if kind == "gaussian":
        posterior[1] = 0
        assert_allclose(
            model.means_, posterior.T @ np.nan_to_num(sequence) / posterior.sum(0)[:, None]
        )


@pytest.mark.parametrize("origin", [0, 1e8])
def test_baum_welch_recovers_a_gaussian_model(origin):
    transition, means = [[0.9, 0.1], [0.2, 0.8]], origin + np.array([[0.0], [3]])
    truth = HMM.from_parameters([0.5, 0.5], transition, means=means, variances=[[1], [0.25]])
    sequences = [truth.sample(2000, seed)[0] for seed in range(10)]
    model = HMM(2, emission="gaussian", random_state=0).fit(sequences)
    order = model.means_[:, 0].argsort()
    assert_allclose(model.means_[order] - origin, [[0], [3]], atol=0.05)
    assert_allclose(model.variances_[order], [[1], [0.25]], atol=0.05)
    assert_allclose(model.transition_[order][:, order], transition, atol=0.02)
    assert np.diff(model.history_["log likelihood"]).min() > 0
    check_model(HMM(2, emission="gaussian", random_state=0), sequences[0])


def test_symbols_may_be_words_and_missing():
    sequence = ["sun"] * 20 + [None, float("nan")] + ["rain"] * 20
    model = HMM(2, random_state=0).fit([sequence])
    assert model.symbols_.tolist() == ["rain", "sun"]
    path = model.predict(sequence)
    assert set(path[:20]) == {path[0]} != {path[-1]} == set(path[22:])
    with pytest.raises(ValueError, match="'snow'"):
        model.predict(["snow"])
    check_model(HMM(2, random_state=0), sequence)


def test_a_state_that_is_never_visited_stays_valid():
    model = HMM.from_parameters([1, 0], np.eye(2), [[0.5, 0.5], [0.1, 0.9]]).fit([[0, 0, 0, 1]])
    assert_allclose(model.emission_, [[0.75, 0.25], [0.1, 0.9]])
    assert_allclose(model.transition_, np.eye(2))


@pytest.mark.parametrize("k", [3, 11])
def test_a_long_sequence_equals_the_textbook_recursions(instruction_set, k, rng):
    start, transition = rng.dirichlet(np.ones(k)), rng.dirichlet(np.ones(k), k)
    emission, sequence = rng.dirichlet(np.ones(20), k), rng.integers(20, size=400)
    model, likelihoods = HMM.from_parameters(start, transition, emission), emission.T[sequence]
    alpha, beta, total = np.empty((400, k)), np.ones((400, k)), 0.0
    for t in range(400):
        alpha[t] = (alpha[t - 1] @ transition if t else start) * likelihoods[t]
        total += np.log(alpha[t].sum())
        alpha[t] /= alpha[t].sum()
    for t in range(398, -1, -1):
        beta[t] = transition @ (likelihoods[t + 1] * beta[t + 1])
        beta[t] /= beta[t].sum()
    assert model.score(sequence) == pytest.approx(total, rel=1e-12)
    assert_allclose(model.predict_proba(sequence), alpha * beta / (alpha * beta).sum(1)[:, None])


def test_a_path_that_underflows_is_not_lost():
    model = HMM.from_parameters([0.5, 0.5], np.eye(2), [[1, 0], [0.01, 0.99]])
    sequence = [0] * 500 + [1]
    assert model.score([sequence]) == pytest.approx(np.log(0.5 * 0.99) + 500 * np.log(0.01))
    assert_allclose(model.predict_proba(sequence)[:, 1], 1)
    model.emission_ = np.array([[1.0, 0], [1, 0]])
    assert model.score([sequence]) == -np.inf
    with pytest.raises(ImpossibleEvidenceError):
        model.predict(sequence)
