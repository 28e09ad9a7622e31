"""The readers, as the commands reach them."""

import argparse
import json
import re
import runpy
import shutil
from importlib import import_module

import pytest
from running import refused

from ttllcap_hf import Datastore, load_captioner

TEXTS = ["a red café", "a blue pillar"]


@pytest.fixture
def export(tmp_path):
    (tmp_path / "export.csv").write_text("\n".join(["n;Légende", *(f"1;{text}" for text in TEXTS)]), "utf-16")
    return tmp_path / "export.csv"


def test_index_takes_an_encoding_and_a_column(ttllcap, clip, export, tmp_path):
    flags = ["--encoder", clip, "--encoding", "utf-16", "--caption_column", "légende"]
    assert ttllcap("index", export, "--output", tmp_path / "store", *flags)[0] == 0
    store = Datastore.from_captions(
        export, output=tmp_path / "own", encoder=clip, encoding="utf-16", caption_column="légende"
    )
    assert store.dataset["caption"] == Datastore(tmp_path / "store").dataset["caption"] == TEXTS


def test_caption_takes_them_too_and_its_details_read_back(ttllcap, checkpoint, photo_paths, export, tmp_path, read):
    command = ["caption", photo_paths[0], "--model", checkpoint, "--caption_column", "Légende"]
    status, out, _ = ttllcap(*command, "--datastore", export, "--encoding", "utf-16", "--details")
    row = json.loads(out)
    assert status == 0 and {found["caption"] for found in row["retrieved"]} == set(TEXTS)
    assert read("a.jsonl", out) == read("a.json", out) == [(row["caption"], photo_paths[0])]
    refused(ttllcap(*command, "--add_captions", export), "--encoding")
    refused(ttllcap(*command), "--caption_column is for a file")


def test_sidecars_are_a_datastore_and_a_benchmark(ttllcap, checkpoint, photo_paths, tmp_path):
    for number, text in enumerate([*TEXTS, ""]):
        shutil.copy(photo_paths[number], tmp_path / f"{number}.png")
        (tmp_path / f"{number}.txt").write_text(text, "cp1252")
    flags = ["--data", tmp_path, "--encoding", "cp1252"]
    status, out, err = ttllcap("evaluate", *flags, "--no_meteor", "--model", checkpoint, "--datastore", tmp_path)
    assert status == 0 and "cider" in json.loads(out) and "for 1 of its photos" in err
    assert ttllcap("analyze", *flags, "--model", checkpoint)[0] == 0
    (file := tmp_path / "p.tsv").write_text(f"0.png\t{TEXTS[0]}\n1.png\t{TEXTS[1]}\n", "cp1252")
    out = ttllcap("evaluate", *flags, "--no_meteor", "--predictions", file, "--compare", file)[1]
    assert json.loads(out)["rouge_l"] == pytest.approx(100)


@pytest.mark.parametrize("content", [b"a,b\nc,d\n", b"text,sentence\na,b\n", b"a.jpg,b,c\n", b"caf\xe9\n"])
def test_advice_names_only_flags_that_the_command_takes(ttllcap, checkpoint, photos, tmp_path, content):
    (file := tmp_path / "a.csv").write_bytes(content)
    model = ["--model", checkpoint]
    for command, *arguments in (
        ["index", file, "--output", tmp_path / "store"],
        ["caption", photos, *model, "--datastore", file],
        ["caption", photos, *model, "--add_captions", file],
        ["analyze", "--data", file, *model],
        ["evaluate", "--data", file, *model],
        ["evaluate", "--data", photos, "--predictions", file],
    ):
        status, _, err = ttllcap(command, *arguments)
        import_module(f"ttllcap_hf.cli.{command}").add_arguments(parser := argparse.ArgumentParser())
        assert status == 1 and "a.csv" in err and set(re.findall(r"--\w+", err)) <= parser._option_string_actions.keys()
        assert command in ("index", "caption") or "--caption_column" not in err  # It does not reach those files.


def test_the_benchmark_reads_every_caption_with_each_reader(root, captions, monkeypatch, capsys):
    monkeypatch.syspath_prepend(root / "benchmarks")
    monkeypatch.setenv("BENCHMARK_IN_PROCESS", "1")
    monkeypatch.setattr("sys.argv", ["readers", "--captions", str(captions), "--rows", "10"])
    runpy.run_path(str(root / "benchmarks" / "readers.py"), run_name="__main__")
    rows = [line.split(" | ") for line in capsys.readouterr().out.splitlines()[2:]]
    assert [row[1] for row in rows] == ["10", "10", "10", "10", "2", "2", "1"]


def test_training_python_and_scoring_take_an_encoding_too(ttllcap, train, photos, export, tmp_path):
    reading = {"encoding": "utf-16", "caption_column": "Légende"}
    run = train(tmp_path / "run", train_data=export, max_steps=1, **reading)
    assert Datastore(run / "datastore").dataset["caption"] == TEXTS
    assert load_captioner(run, datastore=export, **reading).captioner.store.dataset["caption"] == TEXTS
    (file := tmp_path / "p.tsv").write_text(f"a.jpg\t{TEXTS[0]}\nb.jpg\ta new one\n", "utf-16")
    flags = ["--data", file, "--predictions", file, "--datastore", export, "--no_meteor"]
    status, out, _ = ttllcap("evaluate", *flags, *(f"--{name}={value}" for name, value in reading.items()))
    assert status == 0 and json.loads(out)["copied"] == 50


def test_a_stores_card_names_its_sources_as_text(hub, clip, tmp_path):
    (tmp_path / "[my]_.txt").write_text("\n".join(TEXTS), "utf-8")
    Datastore.from_captions(tmp_path / "[my]_.txt", output=tmp_path / "store", encoder=clip)
    with pytest.warns(UserWarning, match="others need a copy"):
        Datastore.from_captions(["one more"], output=tmp_path / "store", append=True).push_to_hub("user/store")
    files = hub.repositories["datasets/user/store"].files()
    assert "| --- | --- |\n| \\[my\\]\\_.txt | 2 |\n| (not named) | 1 |\n\n## Use" in files["README.md"].decode()
    assert not any(str(tmp_path).encode() in content for content in files.values())
