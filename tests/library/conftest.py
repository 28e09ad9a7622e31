import os

import psutil
import pytest
from PIL import Image

from ttllcap_hf.library.history import Change, History, Mark
from ttllcap_hf.library.outputs import choose_output
from ttllcap_hf.library.run import Run, find_photos
from ttllcap_hf.records import Candidate, Caption
from ttllcap_hf.support.errors import LOGGER
from ttllcap_hf.support.processes import Processes


@pytest.fixture
def add_photos(tmp_path, monkeypatch):
    """Makes photos in `photos`, below the working directory."""
    monkeypatch.chdir(tmp_path)

    def add(*names):
        for name in names:
            path = tmp_path / "photos" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.new("RGB", (16, 16), "red").save(path, "PNG")

    return add


@pytest.fixture
def accept(tmp_path):
    """As the review page records it."""

    def run(name, caption, place="txt", is_accepted=True, folder="photos"):
        history = History(tmp_path / folder)
        change = Change(name, Mark("old", False, "old"), Mark(caption, is_accepted, "old"))
        history.close(history.begin(place, "edit", [change]), ())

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
        meanwhile = flags.pop("meanwhile", lambda: None)

        def caption(pending):
            names = dict(reversed(find_photos(paths, lambda error: None)))
            meanwhile()
            for path in pending:
                if len(asked) == stop_after:
                    raise KeyboardInterrupt
                asked.append(names[path])
                confidence = confidences.get(names[path], 0.9)
                is_unsure = confidence < flags.get("min_confidence", 0)
                yield [Caption([Candidate(text, confidence=confidence)], tags=["dog", "beach"], is_unsure=is_unsure)]

        output = choose_output(format, paths, file and tmp_path / file, flags)
        assert Run(paths, output, Processes(), exclude).complete(caption) == status
        return asked

    caplog.set_level("INFO", LOGGER.name)
    LOGGER.addHandler(caplog.handler)  # transformers keeps its messages from the root logger.
    yield run
    LOGGER.removeHandler(caplog.handler)
