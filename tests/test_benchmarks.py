"""Each benchmark at a tiny size. The figures that are not times must be right."""

import json
import os
import re
import runpy
import shutil
import sys

import numpy as np
import pytest
import torch
import world
from other_captioners import write_chat

from ttllcap_hf.speed.kernels import Int8Linear, fit_int8


@pytest.fixture
def benchmark(root, monkeypatch, capsys):
    """Runs a script of benchmarks/ in this process, and gives what it prints."""
    monkeypatch.syspath_prepend(root / "benchmarks")
    monkeypatch.setenv("BENCHMARK_IN_PROCESS", "1")
    monkeypatch.setattr(torch.backends.mkldnn, "enabled", True)  # Some turn it off.

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        capsys.readouterr()
        runpy.run_path(str(root / "benchmarks" / f"{name}.py"), run_name="__main__")
        return capsys.readouterr().out

    return run


def table(text):
    header, _, *rows = ([cell.strip() for cell in line.split("|")[1:-1]] for line in re.findall(r"(?m)^\|.*", text))
    return [dict(zip(header, row, strict=True)) for row in rows]


def number(cell):
    return float(cell.replace(",", "").rstrip("%"))


def test_a_real_run_measures_in_a_new_process(root, monkeypatch):
    monkeypatch.delenv("BENCHMARK_IN_PROCESS", raising=False)
    assert runpy.run_path(str(root / "benchmarks" / "measuring.py"))["in_new_process"](os.getpid) != os.getpid()


def test_captioning(benchmark, checkpoint, photos):
    rows = {row[""]: row for row in table(benchmark("captioning", "--model", checkpoint, "--photos", photos))}
    assert all(number(rows[name]["together"]) > 0 for name in ("stock, one at a time", "ttllcap-hf, int8"))
    assert rows["ttllcap-hf"]["same captions"] == rows["stock, one at a time"]["same captions"] == "100%"


def test_training(benchmark, checkpoint, captions):
    rows = table(benchmark("training", "--model", checkpoint, "--captions", captions, "--prompts", 4, "--steps", 1))
    assert [row[""] for row in rows[:3]] == ["stock, padded to 140", "ttllcap-hf", "ttllcap-hf, packed"]
    assert rows[0]["ratio"] == "1.00" and all(number(row["captions/s"]) > 0 for row in rows)


def test_memory(benchmark, checkpoint, photos):
    out = benchmark("memory", "--model", checkpoint, "--photos", photos, "--sizes", 2, 20)
    assert re.fullmatch(r"2 photos: [\d,]+ MB at the peak.*\n20 photos: [\d,]+ MB at the peak.*\nratio: [\d.]+\n", out)


def test_start(benchmark, checkpoint, photo_paths):
    rows = table(benchmark("start", "--model", checkpoint, "--photo", photo_paths[0], "--repeats", 1))
    assert [row[""].split()[0] for row in rows] == ["import", "import", "ttllcap"]
    assert all(number(row["seconds"]) > 0 for row in rows)


def test_metrics(benchmark, tmp_path):
    rows = [{"image_id": at // 20, "caption": caption} for at, caption in enumerate(world.CAPTIONS)]
    references, predictions = tmp_path / "references.json", tmp_path / "predictions.json"
    references.write_text(json.dumps({"annotations": rows[1::4]}))
    predictions.write_text(json.dumps(rows[2::20]))
    out = benchmark("metrics", "--references", references, "--predictions", predictions, "--repeats", 1)
    scores = re.findall(r"(?m)^(bleu\d|rouge_l|cider) +(\S+) +(\S+)$", out)
    assert len(scores) == 6 and all(ours == theirs for _, ours, theirs in scores) and float(scores[0][1]) > 0


def test_noise(benchmark, tmp_path):
    vectors = np.random.default_rng(world.SEED).standard_normal((60, 16)).astype(np.float32)
    np.save(tmp_path / "pairs.npy", [vectors, vectors])  # Photos that are their captions need no noise.
    out = benchmark("noise", "--pairs", tmp_path / "pairs.npy")
    shared = {row["query"]: number(row["shared with the photo"]) for row in table(out)}
    assert shared["caption, retrieval_noise 0.0"] == 100 > shared["caption, retrieval_noise 0.5"]


def test_recall(benchmark, captions, photos, clip):
    rows = table(benchmark("recall", captions, photos, "--encoder", clip))
    assert [row["index"].split(",")[-1] for row in rows] == ["Flat", "SQ8", "SQ6", "SQ4"]
    assert rows[0]["photos as queries"] == "100.0%"


def test_scale(benchmark, clip, tmp_path):
    shutil.copytree(clip, tmp_path / "encoder")
    (row,) = table(benchmark("scale", tmp_path, "--sizes", 1000, "--file_rows", 500, "--compare", 0))
    assert (row["captions"], row["index"]) == ("1,000", "Flat") and number(row["recall of the top 4"]) > 99


def test_quality(benchmark, checkpoint, photos, tmp_path):
    rows = [json.loads(line) for line in (photos / "metadata.jsonl").read_text().splitlines()]
    cut = tmp_path / "cut.json"
    cut.write_text(json.dumps([{"image_id": row["file_name"], "caption": "a dog on top of a"} for row in rows]))
    arguments = ["--data", photos, "--baselines", "--cache", tmp_path / "cache", checkpoint, f"{checkpoint} k=2", cut]
    consensus, nearest, model, _, other = table(out := benchmark("quality", *arguments))
    assert consensus["copied"] == nearest["copied"] == "100.0%" and number(model["CIDEr"]) > number(other["CIDEr"])
    assert (other["unfinished"], other["absent objects"], other["distinct"]) == ("100.0%", "100.0%", "8.3%")
    assert benchmark("quality", *arguments) == out


def test_validation(benchmark, checkpoint, photos, captions):
    systems = [f"{checkpoint} max_new_tokens=1", checkpoint]
    cut, whole = table(benchmark("validation", "--data", photos, "--train_data", captions, "--limit", 12, *systems))
    assert all(number(whole[column]) > number(cut[column]) for column in list(whole)[1:])


def test_naming(benchmark, checkpoint, photos, tmp_path):
    folder = shutil.copytree(photos, tmp_path / "photos")
    rows = [{"file_name": f"{colour}_{shape}.png", "names": [shape, "kite"]} for colour, shape in world.THINGS]
    rows[-1]["names"] = ["kite"]
    (folder / "metadata.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    other = tmp_path / "other.jsonl"
    other.write_text("".join(json.dumps(row | {"caption": "Two Squares"}) + "\n" for row in rows))
    out = benchmark("naming", "--data", folder, "--skip", 2, checkpoint, other)
    assert re.findall(r"subject of (\S+) of 10", out) == ["90.0%", "30.0%"]
    assert sum(map(int, re.findall(r"(?m)\d of (\d+)$", out))) == 10


def test_truth(benchmark, checkpoint, photos, tmp_path):
    rows = ({"file_name": path.name, "objects": ["dog"]} for path in photos.glob("*.png"))
    (tmp_path / "objects.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    out = benchmark("truth", "--data", photos, "--objects", tmp_path / "objects.jsonl", checkpoint)
    figures = dict(re.findall(r"(?m)^  (.+): (\S+)$", out))
    assert (figures["with a colour"], figures["labelled objects named"]) == ("100.0", "0.0")
    assert float(figures["CIDEr"]) > 100


def test_peer(benchmark, checkpoint, photos, tmp_path):
    out = benchmark("peer", "--data", photos, "--model", checkpoint, "--peer", write_chat(tmp_path), "--peer_tokens", 2)
    totals, stages = map(table, out.split("Stages of one batch"))
    assert [row[""] for row in totals] == [
        "peer",
        "starter, plain",
        "starter",
        "starter --fast",
        "starter, by the command",
    ]
    assert totals[0]["times the peer"] == "1.00" and all(
        number(row["CIDEr"]) > number(totals[0]["CIDEr"]) for row in totals[1:]
    )
    for name in ("peer", "starter"):
        own = {row["stage"]: row for row in stages if row[""] == name}
        assert 97 <= sum(number(row["share"]) for row in own.values()) <= 103
        assert own["encoder"]["time / floor"] and own["decoder"]["time / floor"] and not own["reading"]["time / floor"]


def test_arithmetic_counts_each_kind_of_product(root, monkeypatch):
    monkeypatch.syspath_prepend(root / "benchmarks")
    operations, states = runpy.run_path(str(root / "benchmarks" / "arithmetic.py"))["Operations"](), torch.ones(5, 8)
    small = Int8Linear(fit_int8(torch.ones(4, 8), None, states))
    with operations.counting():
        with operations("linear"):
            torch.nn.Linear(8, 3)(states), small(states)
        with operations("attention"):
            torch.nn.functional.scaled_dot_product_attention(states[None, :2], states[None], states[None])
    expected = {("linear", torch.float32): 240, ("linear", torch.uint8): 320, ("attention", torch.float32): 320}
    assert operations.counts == expected


def test_indexing(benchmark, siglip, captions):
    stock, ours, *_ = table(benchmark("indexing", "--captions", captions, "--encoder", siglip, "--count", 24))
    assert stock["ratio"] == "1.00" and stock["lowest cosine"] == "1.0000" and number(ours["lowest cosine"]) > 0.99


def test_large_photos(benchmark, checkpoint, photos):
    small, large = table(benchmark("large_photos", "--photos", photos, "--model", checkpoint, "--count", 1))
    assert small["ratio"] == "1.00" and number(large["MB a file"]) > 2 > number(small["MB a file"])
