import os
import random
from pathlib import Path

import psutil
import pytest
from PIL import Image

from ttllcap_hf.library.names import find_photos
from ttllcap_hf.library.run import Run, choose_output
from ttllcap_hf.records import Candidate, Caption
from ttllcap_hf.support.errors import LOGGER
from ttllcap_hf.support.processes import Processes
from ttllcap_hf.web.review.actions import Actions
from ttllcap_hf.web.review.session import open_review


@pytest.fixture
def add_photos(tmp_path, monkeypatch):
    """Makes photos in `photos`, below the working directory. No two look alike."""
    monkeypatch.chdir(tmp_path)
    rng = random.Random(0)

    def add(*names, format="PNG", side=16):
        for name in names:
            path = tmp_path / "photos" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.frombytes("RGB", (2, 2), rng.randbytes(12)).resize((side, side)).save(path, format)

    return add


@pytest.fixture
def accept(tmp_path):
    """In a review of the output that `write` gave that `format`, or else of a file of its own."""

    def run(name, caption, format=None, is_accepted=True, folder="photos"):
        if format is None:
            Path("reviewed.jsonl").touch()
        file = Path("out" if format else "reviewed.jsonl")
        place = {"format": format} if format in ("txt", "xmp", "metadata") else {"captions": file}
        with open_review(tmp_path / folder, **place) as review:
            actions = Actions(review)
            if name is None:
                return actions.undo()
            id = actions.order("", "", "all", name)["located"]
            answer = actions.save(id, actions.rows([id], [])["rows"][0]["caption"], caption, is_accepted)
        assert answer["changed"] == 1, answer["reason"]
        return answer

    return run


@pytest.fixture
def windows_rules(monkeypatch):
    """A file that is open can't be renamed, replaced or deleted."""

    def guarded(function):
        def call(*paths, **options):
            assert not {file.path for file in psutil.Process().open_files()} & set(map(os.path.abspath, paths))
            return function(*paths, **options)

        return call

    for name in ("replace", "unlink"):
        monkeypatch.setattr(os, name, guarded(getattr(os, name)))
    monkeypatch.delattr(os, "symlink")


@pytest.fixture
def write(add_photos, tmp_path, caplog):
    """Runs over `photos` with a caption that the test chooses, and gives the names that needed one."""

    def run(format, file=None, text="new", paths=("photos",), stop_after=None, status=0, **flags):
        asked, exclude, confidences = [], flags.pop("exclude", ()), flags.pop("confidences", {})
        meanwhile, tags = flags.pop("meanwhile", lambda: None), flags.pop("tags", ["dog", "beach"])

        def caption(pending):
            names = dict(reversed(find_photos(paths, lambda error: None)))
            meanwhile()
            for path in pending:
                if len(asked) == stop_after:
                    raise KeyboardInterrupt
                asked.append(names[path])
                confidence = confidences.get(names[path], 0.9)
                is_unsure = confidence < flags.get("min_confidence", 0)
                candidate = Candidate(text.replace("{name}", names[path]), confidence=confidence)
                yield [Caption([candidate], tags=tags, is_unsure=is_unsure)]

        output = choose_output(format, paths, file and tmp_path / file, flags)
        assert Run(paths, output, Processes(), exclude).complete(caption) == status
        return asked

    caplog.set_level("INFO", LOGGER.name)
    LOGGER.addHandler(caplog.handler)  # transformers keeps its messages from the root logger.
    yield run
    LOGGER.removeHandler(caplog.handler)
