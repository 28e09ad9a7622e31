import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from world import SEED

from ttllcap_hf.datastore.store import Datastore
from ttllcap_hf.encoders.base import unit
from ttllcap_hf.records import Neighbours
from ttllcap_hf.stages.prompt import arrange
from ttllcap_hf.stages.retrieve import find_neighbours, mmr, select


def equation_1(query, vectors, k, weight):
    picked = []
    while len(picked) < min(k, len(vectors)):
        scores = {
            at: query @ vector - weight * max((vector @ vectors[other] for other in picked), default=0)
            for at, vector in enumerate(vectors)
            if at not in picked
        }
        picked.append(max(scores, key=scores.get))
    return picked


@given(st.integers(0, 10**6), st.lists(st.integers(0, 12), min_size=1, max_size=4), st.integers(1, 8), st.floats(-2, 2))
def test_batched_mmr_equals_a_loop_over_equation_1(seed, sizes, k, weight):
    rng = np.random.default_rng(seed)
    queries, vectors = rng.standard_normal((len(sizes), 6)), rng.standard_normal((len(sizes), 12, 6))
    similarities = np.where(np.arange(12) < np.c_[sizes], np.einsum("qpd,qd->qp", vectors, queries), -np.inf)
    for picks, query, pool, size in zip(mmr(similarities, vectors, k, weight), queries, vectors, sizes, strict=True):
        assert picks.tolist() == equation_1(query, pool[:size], k, weight) + [-1] * max(k - size, 0)


@pytest.mark.parametrize("weight", [-0.5, 0.9])
def test_mmr_picks_among_the_top_50_of_a_store(datastore, weight):
    store, queries = Datastore(datastore), unit(np.random.default_rng(SEED).standard_normal((3, 16)))
    pools = find_neighbours(store, queries, 120)
    for query, pool, chosen in zip(queries, pools, select(store, pools, 6, weight), strict=True):
        expected = equation_1(query, store.vectors(pool.rows[:50]), 6, weight)
        assert chosen.texts == [pool.texts[at] for at in sorted(expected)]


def test_orders():
    found = Neighbours(np.arange(8), np.linspace(1, 0, 8), list("abcdefgh"))
    assert arrange(found, "descending", 0).texts == list("abcdefgh")
    assert arrange(found, "ascending", 0).texts == list("hgfedcba")
    shuffled = arrange(found, "random", 0).texts
    assert sorted(shuffled) == found.texts != shuffled
    assert arrange(found, "random", 0).texts == shuffled != arrange(found, "random", 1).texts
