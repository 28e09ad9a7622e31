import resource
from contextlib import contextmanager
from pathlib import Path

import faiss
import numpy as np
import pyarrow as pa
import pyarrow.parquet
import pytest
import torch
from running import contents, refused
from safetensors.torch import save_file
from tokenizers import Tokenizer, models

from ttllcap_hf import Datastore, TTLLCapError, load_captioner
from ttllcap_hf.support.disk import writing
from ttllcap_hf.support.files import write_text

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


@pytest.mark.parametrize("library", ["faiss", "arrow", "torch", "python"])
def test_a_full_device(tmp_path, library):
    with pytest.raises(TTLLCapError, match="No space left on device|full disk"), writing(tmp_path):
        WRITERS[library](Path("/dev/full"))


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
    # So high a rank makes the optimizer's state, which torch writes, larger than the weights.
    command = ["train", *train_flags(tmp_path, lora_rank=256, max_steps=1, resume_from_checkpoint=True)]
    with files_of_at_most((gpt2 / "model.safetensors").stat().st_size):
        result = ttllcap(*command)
    refused(result, f"{tmp_path} can't be written (File too large)")
    assert ttllcap(*command)[0] == 0 and load_captioner(tmp_path).model.config.lora_rank == 256

    sizes = [(tmp_path / "checkpoint-1" / name).stat().st_size for name in ("model.safetensors", "optimizer.pt")]
    with files_of_at_most(sum(sizes) // 2):
        result = ttllcap(*command, "--output_dir", tmp_path / "second")
    refused(result, "second can't be written (File too large)")
    assert sizes[0] < sizes[1] and (tmp_path / "second" / "checkpoint-1" / "model.safetensors").exists()
