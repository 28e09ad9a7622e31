"""One run over a folder: find what is left to do, caption it, and say what was skipped."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING

from tqdm.auto import tqdm

from ..photos.images import load_image
from ..photos.search import OnError, PhotoFilter, find_images
from ..support.errors import LOGGER, TTLLCapError, some
from ..support.processes import Processes
from .base import Output, Photo

if TYPE_CHECKING:
    from ..records import Caption

Batch = Sequence["Caption | TTLLCapError"]


def find_photos(paths: Sequence[str], on_error: OnError, photo_filter: PhotoFilter | None = None) -> list[Photo]:
    """A name that is not valid Unicode is written with its bytes escaped."""
    found = find_images(paths, on_error, photo_filter)
    return [Photo(os.fspath(path), name.encode(errors="backslashreplace").decode()) for path, name in found]


class Run:
    """Every process makes one. Only the main process's reads the folder, writes and prints."""

    def __init__(self, paths: Sequence[str], output: Output, processes: Processes, exclude: Sequence[str] = ()) -> None:
        self.paths, self.output, self.processes, self.exclude = paths, output, processes, exclude
        self.total = 0

    def complete(self, caption: Callable[[list[str]], Iterable[Batch]]) -> int:
        """Gives the exit status. `caption` is not called if nothing is left to do."""
        try:
            if photos := self.processes.from_main(self._plan):
                self._record(photos, caption([photo.path for photo in photos]))
            return self._finish() if self.processes.is_main else 0
        except BaseException:
            if self.output.journal and self.output.journal.is_current:
                LOGGER.warning(
                    f"The captions so far are in {self.output.journal.path}; repeat the command to continue."
                )
            raise

    def _plan(self) -> list[Photo]:
        photos = self._find()
        self.output.origins.read_reviews(photo.path for photo in photos)
        pending = self.output.pending(photos)
        self.output.origins.warn()
        self.total += len(photos)
        if done := self.total - len(pending) - self.output.skipped - self.output.sharing - len(self.output.unsure):
            LOGGER.info(f"{done:,} of {self.total:,} images already have a caption under their name, which is kept.")
        if accepted := sum(self.output.origins.accepted(photo.path) is not None for photo in photos):
            LOGGER.info(f"Captions that were accepted in `ttllcap review`, and are kept: {accepted:,}.")
        # A damaged photo stays pending for ever, and is not worth loading the model for.
        for position, photo in enumerate(pending):
            try:
                load_image(photo.path, shortest_side=1)
                return pending[position:]
            except TTLLCapError as error:
                self.output.skip(error)
        return []

    def _find(self) -> list[Photo]:
        photo_filter = PhotoFilter(self.exclude, self.output.takes_raw)
        photos = find_photos(self.paths, self._skip_folder, photo_filter)
        if passed_over := photo_filter.passed_over():
            LOGGER.info(f"Passed over: {passed_over}.")
        if photo_filter.unused_patterns:
            warnings.warn(f"--exclude {some(photo_filter.unused_patterns)} matches nothing.", stacklevel=1)
        return photos

    def _skip_folder(self, error: TTLLCapError) -> None:
        self.output.skip(error)
        self.total += 1

    def _record(self, photos: list[Photo], batches: Iterable[Batch]) -> None:
        remaining = iter(photos)
        with tqdm(desc="Captioning", total=len(photos), unit="image", disable=not self.processes.is_main) as bar:
            for batch in batches:
                self.processes.from_main(partial(self._add, batch, remaining))
                bar.update(len(batch))

    def _add(self, batch: Batch, photos: Iterator[Photo]) -> None:
        entries = []
        for outcome, photo in zip(batch, photos, strict=False):
            if isinstance(outcome, TTLLCapError):
                self.output.skip(outcome)
            else:
                entries.append((photo, self.output.entry(photo, outcome)))
        if entries:
            self.output.add(entries)

    def _finish(self) -> int:
        if self.output.skipped == self.total:
            raise TTLLCapError("No image could be captioned.")
        self.output.finish()
        if unsure := self.output.unsure:
            LOGGER.warning(f"{len(unsure):,} of {self.total:,} images are below --min_confidence, and got no caption:")
            for photo in sorted(unsure):
                LOGGER.warning(f"  {unsure[photo] or 0:.3f}  {photo.path}")
        if self.output.skipped:
            LOGGER.warning(f"Skipped {self.output.skipped:,} of {self.total:,} images.")
        return int(self.output.skipped > 0)
