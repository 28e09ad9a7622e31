import json
import shutil

import faiss
import numpy as np
import pytest
import torch
from running import contents
from world import SEED

from ttllcap_hf import TTLLCapError, load_captioner
from ttllcap_hf.corpora.captions import CaptionRow, text_key
from ttllcap_hf.datastore.derived import cached_datastore
from ttllcap_hf.datastore.indexing import write_datastore
from ttllcap_hf.datastore.search import ExactSearch, device_search, faiss_gpu_fault
from ttllcap_hf.datastore.store import Datastore
from ttllcap_hf.encoders.base import unit
from ttllcap_hf.encoders.factory import load_encoder
from ttllcap_hf.stages.retrieve import Exclusion, find_neighbours

CPU = torch.device("cpu")
VECTORS = np.random.default_rng(SEED).standard_normal((10_000, 16)).astype(np.float32)


@pytest.fixture(scope="module")
def large(tmp_path_factory, clip):
    captions = [CaptionRow(f"caption {row}", str(row // 100)) for row in range(len(VECTORS))]
    return write_datastore(captions, VECTORS, load_encoder(clip, CPU), tmp_path_factory.mktemp("large"))


def test_a_large_store_has_the_papers_index_and_a_small_one_is_exact(large, datastore):
    assert isinstance(large.index, faiss.IndexIVFFlat) and (large.index.nlist, large.index.nprobe) == (256, 32)
    assert large.index.metric_type == faiss.METRIC_INNER_PRODUCT
    assert large.dataset.list_indexes() == ["vectors"]
    assert isinstance(Datastore(datastore).index, faiss.IndexFlat)
    np.testing.assert_allclose(large.raw_vectors(np.array([7, 9000])), VECTORS[[7, 9000]], atol=1e-5)


def test_an_ivf_search_that_runs_out_gives_fewer_captions_and_no_wrong_one(large):
    queries = unit(VECTORS[:3])
    assert (large.search(queries, 2048)[1] == -1).any()
    for row, (query, found) in enumerate(zip(queries, find_neighbours(large, queries, 2048), strict=True)):
        assert len(found) < 2048 and found.texts[0] == f"caption {row}"
        assert found.texts == [f"caption {at}" for at in found.rows]
        np.testing.assert_allclose(found.similarities, unit(VECTORS[found.rows]) @ query, atol=1e-5)


def test_exclusion_searches_on_until_it_has_enough(large):
    (nearest,) = find_neighbours(large, unit(VECTORS[:1]), 300)
    exclusion = Exclusion(frozenset(text_key(text.upper() + "!") for text in nearest.texts[:200]), group="3")
    (found,) = find_neighbours(large, unit(VECTORS[:1]), 20, [exclusion])
    assert found.rows.tolist() == [row for row in nearest.rows[200:] if row // 100 != 3][:20]


@pytest.mark.parametrize("mmr_lambda", [0.0, -0.5])
def test_a_store_with_fewer_than_k_captions_gives_a_shorter_prompt(
    ttllcap, checkpoint, clip, photo_paths, tmp_path, mmr_lambda
):
    (tmp_path / "two.txt").write_text("a red square\na blue pillar\n")
    assert ttllcap("index", tmp_path / "two.txt", "--encoder", clip, "--output", tmp_path / "store")[0] == 0
    captioner = load_captioner(checkpoint, datastore=tmp_path / "store", mmr_lambda=mmr_lambda)
    (output,) = captioner(photo_paths[0], return_details=True, consensus=32, guidance=10.0, projection=8)
    assert sorted(found["caption"] for found in output["retrieved"]) == ["a blue pillar", "a red square"]


@pytest.mark.parametrize(("dtype", "error"), [(torch.float32, 1e-5), (torch.float16, 5e-4)])
def test_the_search_for_gpus_is_exact(large, dtype, error):
    queries = unit(VECTORS[:5] + 1)
    similarities, rows = ExactSearch(large.index, CPU, rows_per_block=3333, dtype=dtype)(queries, 9)
    exact = queries @ unit(VECTORS).T
    np.testing.assert_allclose(np.take_along_axis(exact, rows, axis=1), -np.sort(-exact)[:, :9], atol=error)
    np.testing.assert_allclose(similarities, np.take_along_axis(exact, rows, axis=1), atol=error)
    assert device_search(large.index, CPU) is None


@pytest.mark.parametrize(
    ("factory", "probes", "fault"),
    [
        ("IVF4096,PQ192np", 32, "faiss-gpu has no PQ192x8"),
        ("IVF4096,PQ96x4", 32, "faiss-gpu has no PQ96x4"),
        ("IVF4096,PQ96np", 32, None),
        ("IVF4096,SQ8", 2048, None),
        ("PCA64,IVF4096,SQ8", 2049, "faiss-gpu probes at most 2,048 lists, not 2,049"),
    ],
)
def test_what_faiss_gpu_cannot_search_is_known_beforehand(factory, probes, fault):
    index = faiss.index_factory(768, factory, faiss.METRIC_INNER_PRODUCT)
    faiss.extract_index_ivf(index).nprobe = probes
    assert faiss_gpu_fault(index) == fault


def test_a_cached_store_is_made_again_whichever_byte_is_damaged(clip):
    captions, encoder = [CaptionRow(f"a red square {row}", None) for row in range(1000)], load_encoder(clip, CPU)
    whole = contents(directory := cached_datastore(captions, encoder).directory)
    for damaged in (whole["captions.arrow"].replace(b"square 501", bytes(10)), b""):  # A row that no sample meets.
        (directory / "captions.arrow").write_bytes(damaged)
        assert contents(cached_datastore(captions, encoder).directory) == whole


def test_a_damaged_mismatched_or_newer_store_is_refused(datastore, large, tmp_path):
    copy = shutil.copytree(datastore, tmp_path / "store")
    (copy / "index.faiss").write_bytes((datastore / "index.faiss").read_bytes()[:500])
    with pytest.raises(TTLLCapError, match="damaged"):
        Datastore(copy)
    shutil.copy(large.directory / "index.faiss", copy)
    with pytest.raises(TTLLCapError, match="240 captions but 10000 vectors"):
        Datastore(copy)
    (copy / "datastore.json").write_text(json.dumps(large.info | {"format_version": 99}))
    with pytest.raises(TTLLCapError, match="format"):
        Datastore(copy)


def test_a_store_records_its_sources_without_their_folders(ttllcap, clip, tmp_path):
    (tmp_path / "a.txt").write_text("a red square\na blue pillar\nA red square!\n")
    (tmp_path / "b.csv").write_text("caption\na blue pillar\na green bar\n")
    folder = tmp_path / "store"
    assert ttllcap("index", tmp_path / "a.txt", tmp_path / "b.csv", "--encoder", clip, "--output", folder)[0] == 0
    store = Datastore.from_captions(["a new one"], output=folder, append=True)
    assert store.info["sources"] == [
        {"name": "a.txt", "read": 3, "captions": 2},
        {"name": "b.csv", "read": 2, "captions": 1},
        {"name": None, "read": 1, "captions": 1},
    ]
    del store.info["sources"]  # As earlier releases wrote it.
    (folder / "datastore.json").write_text(json.dumps(store.info))
    (tmp_path / "a.txt").write_text("one more")
    assert Datastore.from_captions(tmp_path / "a.txt", output=folder, append=True).info["sources"] == [
        {"name": None, "read": 4, "captions": 4},
        {"name": "a.txt", "read": 1, "captions": 1},
    ]


def test_a_training_runs_store_records_its_source(checkpoint):
    assert Datastore(checkpoint / "datastore").info["sources"] == [
        {"name": "train.jsonl", "read": 240, "captions": 240}
    ]
