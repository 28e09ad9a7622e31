"""Windows' rule for files, enforced here: what is open or mapped can't be deleted or renamed, nor can its folder."""

import os
import platform
from contextlib import suppress
from pathlib import Path

import pytest
import world

from ttllcap_hf import Datastore, load_captioner


def files_in_use():
    lines = Path("/proc/self/maps").read_text().splitlines()
    yield from (line[line.index("/") :] for line in lines if "/" in line)
    for descriptor in os.listdir("/proc/self/fd"):
        with suppress(OSError):
            if os.path.isfile(target := os.readlink(f"/proc/self/fd/{descriptor}")):
                yield target


@pytest.fixture
def windows(monkeypatch, clip, gpt2, captions):
    def guarded(change):
        def refuse_or_change(*paths, dir_fd=None, **options):
            folder = "" if dir_fd is None else os.readlink(f"/proc/self/fd/{dir_fd}")
            for path in (os.path.abspath(os.path.join(folder, path)) for path in paths):
                if any(f"{used}/".startswith(f"{path}/") for used in files_in_use()):
                    raise PermissionError(13, "The file is being used by another process", path)
            return change(*paths, **options, **({} if dir_fd is None else {"dir_fd": dir_fd}))

        return refuse_or_change

    for name in ("unlink", "remove", "rename", "replace"):
        monkeypatch.setattr(os, name, guarded(getattr(os, name)))
    monkeypatch.setattr(platform, "system", lambda: "Windows")


@pytest.mark.parametrize("index", ["Flat", "IVF2,SQ8"])
def test_a_store_grows_and_is_replaced_while_it_is_open(windows, clip, tmp_path, index):
    output = tmp_path / "José's store"
    first = Datastore.from_captions(world.CAPTIONS[:200], output=output, encoder=clip, index=index)
    grown = Datastore.from_captions(world.CAPTIONS, output=output, append=True)
    last = Datastore.from_captions(world.CAPTIONS[:9], output=output, encoder=clip, overwrite=True)
    assert [len(store) for store in (first, grown, last)] == [200, 240, 9]
    assert grown.dataset["caption"] == world.CAPTIONS and list(tmp_path.iterdir()) == [output]


def test_a_run_resumes_and_leaves_nothing_behind(windows, train, photo_paths, tmp_path):
    for steps in (2, 3):
        train(tmp_path, max_steps=steps, save_steps=1, save_total_limit=1, resume_from_checkpoint=True)
    assert [path.name for path in tmp_path.glob("checkpoint-*")] == ["checkpoint-3"] and not list(tmp_path.glob(".*"))
    assert load_captioner(tmp_path)(photo_paths[0])
