"""One run over a folder: find what is left to do, caption it, and say what was skipped."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial

from tqdm.auto import tqdm

from ..data.images import load_image
from ..errors import TTLLCapError
from ..processes import Processes
from .base import Output
from .photos import Captioned, Outcome, Photo, find_photos, say


class Run:
    """Every process makes one. Only the main process's reads the folder, writes and prints."""

    def __init__(self, paths: Sequence[str], output: Output, processes: Processes) -> None:
        self.paths, self.output, self.processes = paths, output, processes
        self.total = 0

    def complete(self, caption: Callable[[list[Photo]], Iterable[Outcome]]) -> int:
        """Gives the exit status. `caption` is not called if nothing is left to do."""
        try:
            if photos := self.processes.from_main(self._plan):
                self._record(caption(photos), len(photos))
            return self._finish() if self.processes.is_main else 0
        except BaseException:
            if self.output.journal and self.output.journal.is_current:
                say(f"The captions so far are in {self.output.journal.path}; repeat the command to continue.")
            raise

    def _plan(self) -> list[Photo]:
        photos = find_photos(self.paths, self._skip_folder)
        pending = self.output.pending(photos)
        self.total += len(photos)
        if done := self.total - len(pending) - self.output.skipped:
            say(f"{done:,} of {self.total:,} images already have a caption under their name, which is kept.")
        # A damaged photo stays pending for ever, and is not worth loading the model for.
        for position, photo in enumerate(pending):
            try:
                load_image(photo.path, shortest_side=1)
                return pending[position:]
            except TTLLCapError as error:
                self.output.skip(error)
        return []

    def _skip_folder(self, error: TTLLCapError) -> None:
        self.output.skip(error)
        self.total += 1

    def _record(self, outcomes: Iterable[Outcome], count: int) -> None:
        with tqdm(desc="Captioning", total=count, unit="image", disable=not self.processes.is_main) as bar:
            for captioned, errors in outcomes:
                self.processes.from_main(partial(self._add, captioned, errors))
                bar.update(len(captioned) + len(errors))

    def _add(self, captioned: list[Captioned], errors: list[TTLLCapError]) -> None:
        for error in errors:
            self.output.skip(error)
        if captioned:
            self.output.add(captioned)

    def _finish(self) -> int:
        if self.output.skipped == self.total:
            raise TTLLCapError("No image could be captioned.")
        self.output.finish()
        if self.output.skipped:
            say(f"Skipped {self.output.skipped:,} of {self.total:,} images.")
        return int(self.output.skipped > 0)
