import resource
from contextlib import contextmanager
from pathlib import Path

import faiss
import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from running import contents, refused
from safetensors.torch import save_file
from tokenizers import Tokenizer, models

from ttllcap_hf import Datastore, TTLLCapError, load_captioner
from ttllcap_hf.support.files import DiskError, is_intact, seal, staged, staged_files, write_text, writing

TABLE = pa.table({"number": np.arange(50_000)})


@contextmanager
def files_of_at_most(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def write_index(path):
    index = faiss.IndexFlatIP(16)
    index.add(np.ones((5000, 16), np.float32))
    faiss.write_index(index, str(path))


def write_arrow(path):
    with pa.ipc.new_stream(str(path), TABLE.schema) as writer:
        writer.write_table(TABLE)


WRITERS = {
    "faiss": write_index,
    "arrow": write_arrow,
    "parquet": lambda path: pyarrow.parquet.write_table(TABLE, path),
    "safetensors": lambda path: save_file({"weight": torch.ones(50_000)}, path),
    "torch": lambda path: torch.save(torch.ones(50_000), path),
    "tokenizers": lambda path: Tokenizer(models.WordLevel({str(n): n for n in range(9000)}, "0")).save(str(path)),
    "python": lambda path: path.write_bytes(bytes(50_000)),
}


@pytest.mark.parametrize("library", WRITERS)
def test_each_librarys_failure_to_write_gives_the_cause(tmp_path, library):
    with pytest.raises(TTLLCapError) as caught, files_of_at_most(20_000), writing(tmp_path):
        WRITERS[library](tmp_path / "file")
    assert str(caught.value).startswith(f"{tmp_path} can't be written (File too large); make room")
    assert isinstance(caught.value, OSError)


@pytest.mark.parametrize("library", ["arrow", "python"])
def test_a_full_device(tmp_path, library):
    with pytest.raises(DiskError, match="No space left on device"), writing(tmp_path):
        WRITERS[library](Path("/dev/full"))


def test_weights_that_do_not_fit_give_the_cause_though_their_draft_is_gone(tmp_path):
    with pytest.raises(TTLLCapError, match="File too large"), files_of_at_most(2 << 20), writing(tmp_path):
        save_file({"weight": torch.ones(1 << 20)}, tmp_path / "file")


def test_what_is_staged_lies_in_a_plain_folder_and_keeps_the_mode_of_what_it_replaces(tmp_path):
    """On Windows, a folder that is made with mode 0o700 gives its files an ACL that they keep when they move."""
    (plain := tmp_path / "plain").mkdir()
    for name, mode in (("shared.txt", 0o664), ("secret.txt", 0o600)):
        (tmp_path / name).touch()
        (tmp_path / name).chmod(mode)
        with staged(tmp_path / name) as draft:
            assert draft.parent.stat().st_mode == plain.stat().st_mode
            draft.write_text("new")
        with staged_files(tmp_path, last=name) as folder:
            assert folder.stat().st_mode == plain.stat().st_mode
            (folder / name).write_text("newer")
        assert ((tmp_path / name).stat().st_mode & 0o777, (tmp_path / name).read_text()) == (mode, "newer")
    assert len(list(tmp_path.iterdir())) == 3


@given(st.integers(0, 299_999))
def test_any_changed_byte_breaks_a_seal(tmp_path_factory, place):
    (folder := tmp_path_factory.mktemp("sealed") / "cache").mkdir()
    content = bytearray(b"x" * 300_000)
    (folder / "data").write_bytes(content)
    assert not is_intact(folder)
    seal(folder)
    assert is_intact(folder)
    content[place] = 0
    (folder / "data").write_bytes(content)
    assert not is_intact(folder)


def test_other_errors_pass_as_they_are(tmp_path):
    with pytest.raises(FileNotFoundError), writing(tmp_path):
        (tmp_path / "File too large").read_bytes()
    with pytest.raises(RuntimeError, match="shape"), writing(tmp_path):
        torch.ones(3).view(2, 2)


def test_python_callers_learn_of_a_loop_of_links(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(TTLLCapError, match="loop of symbolic links"):
        write_text(tmp_path / "loop", "text")
    with pytest.raises(TTLLCapError, match="loop of symbolic links"):
        Datastore.from_captions(["a red square"], output=tmp_path / "loop")


def test_an_index_that_fills_the_disk_spares_the_old_store_and_can_be_repeated(ttllcap, captions, clip, tmp_path):
    store = tmp_path / "store"
    command = ["index", captions, "--encoder", clip, "--output", store, "--overwrite"]
    assert ttllcap(*command)[0] == 0
    before, command = contents(store), [*command, "--index", "HNSW32,Flat"]
    for size in (1000, 15_400, 40_000):  # It stops in the captions, in their vectors, and in the index.
        with files_of_at_most(size):
            result = ttllcap(*command)
        refused(result, "can't be written (File too large)")
        assert contents(store) == before
    assert "Resuming" in ttllcap(*command)[2] and Datastore(store).info["index"]["factory"] == "HNSW32,Flat"


def test_a_run_that_fills_the_disk_says_so_and_can_be_resumed(ttllcap, train_flags, gpt2, tmp_path):
    command = ["train", *train_flags(tmp_path, max_steps=1, resume_from_checkpoint=True)]
    with files_of_at_most((gpt2 / "model.safetensors").stat().st_size):
        result = ttllcap(*command)
    refused(result, f"{tmp_path} can't be written (File too large)")
    assert ttllcap(*command)[0] == 0 and load_captioner(tmp_path).model.config.lora_rank
