import itertools
import json
import shutil

import faiss
import numpy as np
import pytest
import torch
import world
from filelock import FileLock
from hypothesis import given
from hypothesis import strategies as st
from running import contents, refused

from ttllcap_hf import Datastore, TTLLCapError, load_captioner
from ttllcap_hf.corpora.captions import CaptionRow
from ttllcap_hf.datastore.indexes import balanced_centroids, choose_factory
from ttllcap_hf.datastore.indexing import Plan, index_captions, list_captions, write_datastore
from ttllcap_hf.datastore.layout import read_arrow
from ttllcap_hf.datastore.vectors import Vectors, split
from ttllcap_hf.encoders.base import unit
from ttllcap_hf.encoders.factory import load_encoder


@pytest.fixture
def index(ttllcap, clip, tmp_path):
    """Runs `ttllcap index` on some captions."""
    numbers = itertools.count()

    def run(texts, *flags, output="store"):
        path = tmp_path / f"{next(numbers)}.txt"
        path.write_text("\n".join(texts))
        return ttllcap("index", path, "--encoder", clip, "--output", tmp_path / output, *flags)

    return run


@pytest.fixture(scope="module")
def encoder(clip):
    return load_encoder(clip, torch.device("cpu"))


@pytest.mark.parametrize(
    ("count", "gigabytes", "factory"),
    [
        (100_000, 8, "Flat"),
        (1_300_000, 8, "IVF1024,Flat"),
        (6_000_000, 8, "IVF2048,SQ8"),
        (13_000_000, 8, "IVF4096,SQ6"),
        (13_000_000, 3, "IVF4096,PQ192np"),
        (13_000_000, 64, "IVF4096,Flat"),
    ],
)
def test_the_index_goes_by_size_and_memory(count, gigabytes, factory):
    assert choose_factory("auto", count, 768, gigabytes) == factory


@given(
    st.lists(st.sampled_from(["A dog.", "a dog", "A DOG .", "A cat.", "कि", "का", "1.5 dogs", "15 dogs"]), min_size=1)
)
def test_the_first_of_duplicate_captions_is_kept(tmp_path_factory, texts):
    path = tmp_path_factory.mktemp("list") / "captions"
    list_captions([CaptionRow(text, None) for text in texts], path)
    firsts = {}
    for text in texts:
        firsts.setdefault("dog" if text in ("A dog.", "a dog", "A DOG .") else text, text)
    assert read_arrow(path)["caption"].to_pylist() == list(firsts.values())


@given(st.integers(1, 50_000), st.integers(0, 9))
def test_vectors_are_read_across_parts(count, seed):
    rng = np.random.default_rng(seed)
    raw, kept = rng.standard_normal((count, 2)), np.append(rng.random(count - 1) < 0.5, True)
    vectors = Vectors(split(raw.__getitem__, count, kept))
    rows, sample = vectors.sample(20)
    np.testing.assert_allclose(sample, unit(raw[kept][rows]), atol=1e-6)
    np.testing.assert_allclose(np.concatenate([block for block, _ in vectors]), unit(raw[kept]), atol=1e-6)


def test_lists_stay_even_when_all_vectors_share_a_direction():
    rng = np.random.default_rng(world.SEED)
    vectors = unit(
        1.5 + rng.standard_normal((500, 256))[rng.integers(500, size=4000)] + rng.standard_normal((4000, 256))
    )
    sizes = np.bincount((vectors @ balanced_centroids(vectors, 64).T).argmax(1))
    assert sizes.max() < 3 * sizes.mean()


def test_duplicates_and_long_captions_are_counted(index, tmp_path):
    texts = ["a red square", "A red square.", "a blue pillar " * 20]
    status, _, err = index(texts)
    assert status == 0 and "leaving out 1 duplicates" in err and "1 of the texts passed the encoder's window" in err
    assert index(texts, "--keep_duplicates", "--overwrite")[0] == 0 and len(Datastore(tmp_path / "store")) == 3
    assert sorted(path.name for path in tmp_path.iterdir()) == ["0.txt", "1.txt", "store"]


@pytest.mark.parametrize(
    "factory", ["IVF4,Flat", "IVF4,SQ8", "IVF4,PQ8x4np", "IVF4,PQ8x4fs", "IVF4,RQ2x4fs", "HNSW8", "PCA8,Flat", "SQ4"]
)
def test_any_index_is_mapped_and_serves_mmr(index, checkpoint, photo_paths, tmp_path, factory):
    assert index(world.CAPTIONS, "--index", factory)[0] == 0
    captioner = load_captioner(checkpoint, datastore=tmp_path / "store", return_details=True)
    plain, diverse = (captioner(photo_paths[0], mmr_lambda=weight)[0]["retrieved"] for weight in (0.0, 5.0))
    pool, _ = captioner.captioner.store.search(unit(captioner.processor.encode_images(photo_paths[0])), 50)
    assert len(diverse) == 4 and diverse[0]["similarity"] == pool[0, 0]
    assert diverse[-1]["similarity"] < plain[-1]["similarity"]
    with open("/proc/self/maps") as maps:
        assert str(tmp_path / "store" / "index.faiss") in maps.read()


def test_the_reported_recall_is_the_true_one(encoder, tmp_path):
    raw = np.random.default_rng(world.SEED).standard_normal((250, 16)).astype(np.float32)
    store = write_datastore(
        [CaptionRow(str(row), None) for row in range(250)], raw, encoder, tmp_path, Plan("IVF6,Flat", 1)
    )
    exact, found = np.argsort(-unit(raw) @ unit(raw).T)[:, 1:5], store.search(unit(raw), 5)[1][:, 1:]
    assert store.info["index"]["recall"] == pytest.approx((found[:, :, None] == exact[:, None]).any(2).mean())
    assert store.info["index"]["recall"] < 0.9 and f"{store.info['index']['recall']:.1%}" in store.describe_index()


def test_a_compressed_store_ranks_by_the_cosine_of_its_vectors(encoder, tmp_path):
    raw = np.random.default_rng(world.SEED).standard_normal((250, 16)).astype(np.float32)
    store = write_datastore([CaptionRow(str(row), None) for row in range(250)], raw, encoder, tmp_path, Plan("SQ4"))
    cosines = unit(raw) @ store.vectors(np.arange(250)).T
    np.testing.assert_allclose(store.search(unit(raw), 4)[0], -np.sort(-cosines)[:, :4], atol=1e-5)


def test_precomputed_vectors_give_the_same_store(index, encoder, tmp_path):
    texts = [*world.CAPTIONS[:9], world.CAPTIONS[0], *world.CAPTIONS[9:]]
    vectors, files = encoder.encode_texts(texts), [tmp_path / "a.npy", tmp_path / "b.npy"]
    np.save(files[0], vectors[:100])
    np.save(files[1], vectors[100:].astype(np.float16))
    status, _, err = index(texts, "--vectors", *files)
    store = Datastore(tmp_path / "store")
    assert status == 0 and "warning" not in err and not store.has_encoders_vectors
    np.testing.assert_allclose(store.raw_vectors(np.arange(240)), np.delete(vectors, 9, 0), rtol=2e-3, atol=1e-4)
    assert "check the encoder and their order" in index(texts, "--vectors", *files[::-1], output="swapped")[2]

    refused(index(texts, "--vectors", files[0], output="bad"), "100 vectors for 241 captions")
    for array, message in ((vectors[:, :8], "(captions, 16)"), (vectors * np.nan, "not numbers"), ([{}], ".npy array")):
        np.save(files[0], array)
        refused(index(texts, "--vectors", files[0], output="bad"), message)
    assert not list(tmp_path.glob("*bad*"))


@pytest.mark.parametrize("flags", [[], ["--index", "IVF2,Flat"], ["--index", "IVF2,SQ8"]])
def test_appending_adds_only_what_is_new(index, encoder, tmp_path, flags):
    assert index(world.CAPTIONS[::2], *flags)[0] == 0
    for repeated in ([], flags):
        assert index(world.CAPTIONS, "--append", *repeated)[0] == 0
    store, expected = Datastore(tmp_path / "store"), world.CAPTIONS[::2] + world.CAPTIONS[1::2]
    assert store.dataset["caption"] == expected and store.is_compressed == ("IVF2,SQ8" in flags)
    assert (store.vectors(np.arange(240)) * unit(encoder.encode_texts(expected))).sum(1).min() > 0.99
    assert store.find(["absent", expected[7]]).tolist() == [-1, 7]


def test_little_memory_gives_a_compressed_index(index, train, tmp_path):
    assert index(world.CAPTIONS, "--memory", "0.000008")[0] == 0
    assert isinstance(Datastore(tmp_path / "store").index, faiss.IndexIVFScalarQuantizer)
    run = train(tmp_path / "run", datastore=tmp_path / "store")
    assert len(list(run.glob("cache/shards/*.npy"))) == 1  # Training takes exact vectors, not the store's.


def test_what_cannot_be_built_is_refused(index, ttllcap, other_clip, captions, tmp_path):
    refused(index(world.CAPTIONS, "--index", "Nonsense"), "could not parse")
    refused(index(world.CAPTIONS, "--index", "IVF256,Flat"), "more lists than")
    refused(index(world.CAPTIONS, "--index", "IVF0,Flat"), "no lists")
    refused(index(world.CAPTIONS, "--memory", "0.000001"), "raise --memory")
    refused(index(world.CAPTIONS, "--append"), "not a datastore")
    assert not list(tmp_path.glob("*store*"))
    refused(index(world.CAPTIONS, "--index", "IDMap,Flat"), "FAISS cannot build")
    with FileLock(tmp_path / ".store.partial" / "lock"):
        refused(index(world.CAPTIONS), "Another process")
    assert "Resuming" in index(world.CAPTIONS)[2]
    before = contents(tmp_path / "store")
    refused(
        ttllcap("index", captions, "--append", "--encoder", other_clip, "--output", tmp_path / "store"), "another enc"
    )
    assert contents(tmp_path / "store") == before


@pytest.mark.parametrize("factory", ["Flat", "IVF4,SQ8"])
def test_a_damaged_store_is_refused_with_the_cause(index, tmp_path, factory):
    index(world.CAPTIONS, "--index", factory)
    index(world.CAPTIONS[::-1], "--index", factory, output="other")
    files, others = contents(tmp_path / "store"), contents(tmp_path / "other")
    newer = json.dumps(json.loads(files["datastore.json"]) | {"format_version": 99}).encode()
    for name, content, cause in [
        *(("index.faiss", files["index.faiss"][:size], "truncated") for size in (0, 30, 3000, -1)),
        ("index.faiss", others["index.faiss"], "does not match its captions"),
        ("captions.arrow", others["captions.arrow"], "does not match its captions"),
        ("captions.arrow", files["captions.arrow"][:3000], "damaged"),
        ("datastore.json", b"[]", "damaged"),
        ("datastore.json", b'{"format_version": 2}', "lacks 'encoder'"),
        ("datastore.json", newer, "format version 99"),
    ]:
        copy = shutil.copytree(tmp_path / "store", tmp_path / "copy")
        (copy / name).write_bytes(content)
        with pytest.raises(TTLLCapError, match=cause):
            Datastore(copy)
        shutil.rmtree(copy)


def test_a_growing_store_keeps_what_was_asked_of_it_until_told_otherwise(index, tmp_path):
    index(world.CAPTIONS[:200], "--index", "IVF4,Flat", "--probes", "1")
    index(world.CAPTIONS, "--append")
    assert Datastore(tmp_path / "store").index.nprobe == 1
    index(world.CAPTIONS, "--append", "--index", "IVF2,RaBitQfs")
    assert Datastore(tmp_path / "store").info["index"]["factory"] == "IVF2,RaBitQfs"
    refused(index(["new"], "--append", "--probes", "2"), "keeps its index")
    refused(index(["new"], "--append"), "RaBitQfs")


def test_a_file_that_appears_during_the_build_is_not_lost(encoder, tmp_path):
    def captions():
        (tmp_path / "store").mkdir()
        (tmp_path / "store" / "notes.md").write_text("mine")
        yield CaptionRow("a red square", None)

    with pytest.raises(TTLLCapError, match="more than a datastore"):
        index_captions(captions(), encoder, tmp_path / "store", Plan())
    assert contents(tmp_path / "store") == {"notes.md": b"mine"} and list(tmp_path.glob(".store.partial/shards/*.npy"))


def test_a_damaged_shard_is_encoded_again(index, encoder, tmp_path):
    refused(index(world.CAPTIONS, "--index", "IDMap,Flat"), "FAISS cannot build")
    (shard,) = tmp_path.glob(".store.partial/shards/*.npy")
    shard.write_bytes(shard.read_bytes()[:-16] + bytes(16))
    assert "Resuming" not in index(world.CAPTIONS)[2]
    found = Datastore(tmp_path / "store").raw_vectors(np.arange(240))
    np.testing.assert_allclose(found, encoder.encode_texts(world.CAPTIONS), atol=1e-4)
