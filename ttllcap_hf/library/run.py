"""One run over a folder: choose the output, find what is left to do, caption it, and say what was skipped."""

import codecs
import re
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from tqdm.auto import tqdm

from ..photos.images import load_image
from ..photos.search import OnError, PhotoFilter, has_photo_suffix
from ..records import Caption
from ..support.errors import LOGGER, FileError, TTLLCapError, some
from ..support.processes import Processes
from .gallery import Gallery
from .names import Photo, find_photos
from .outputs import BesidePhotos, GalleryFile, Metadata, Output, Stdout, TableFile
from .sidecars import TextSidecars, XmpSidecars
from .tables import Coco, Csv, DetailedJsonLines, JsonLines, Table, Text, Tsv

Batch = Sequence[Caption | TTLLCapError]

# Each format of a file, with the suffixes that choose it.
_FORMATS: dict[type[Table] | type[Gallery], tuple[str, ...]] = {
    Text: ("", ".txt", ".text"),
    JsonLines: (".jsonl", ".ndjson"),
    Csv: (".csv",),
    Tsv: (".tsv",),
    Coco: (".json",),
    Gallery: (".html", ".htm"),
}
_NAMES = (*(kind.name for kind in _FORMATS), "txt", "xmp", "metadata")
# Not even with --format, since no program would open text under such a name.
_UNWRITABLE = re.compile(
    r"""\.( xls[xm]? | ods | numbers | parquet | arrow | feather | pkl | npy | db | sqlite | pdf | docx? | odt
    | gz | bz2 | xz | zst | lz4 | zip | 7z | tar | tgz | xmp | jxl | psd | svg | mov | mp4 )""",
    re.IGNORECASE | re.VERBOSE,
)


def choose_output(name: str | None, paths: Sequence[str], file: Path | None, flags: Mapping[str, Any]) -> Output:
    """From --format and --output."""
    if name not in (None, *_NAMES):
        raise TTLLCapError(f"--format must be one of {', '.join(_NAMES)}, not {name!r}.")
    if flags.get("fast") and flags.get("corrections"):
        raise TTLLCapError("--fast sees photos too roughly to know a corrected one again; drop it, or --corrections.")
    if flags.get("lightroom") and name != "xmp":
        raise TTLLCapError("--lightroom names XMP sidecars; add --format xmp.")
    if name in ("txt", "xmp", "metadata") and file is not None:
        raise TTLLCapError(f"--format {name} writes beside the photos; leave out --output.")
    if file is not None:
        _refuse_unfit(file)
    name = name or _usual_format(file, bool(flags.get("details")))
    if flags.get("details") and name != "jsonl":
        raise TTLLCapError(f"--details is for --format jsonl, and {name} has no place for them.")
    folder = Path(paths[0]) if len(paths) == 1 and not Path(paths[0]).is_file() else None
    if name in ("txt", "xmp"):
        place = TextSidecars() if name == "txt" else XmpSidecars(bool(flags.get("lightroom")))
        return BesidePhotos(place, paths, flags)
    if name == "metadata":
        if folder is None:
            raise TTLLCapError("--format metadata describes one folder; name that folder alone.")
        return Metadata(folder, flags)
    kind = DetailedJsonLines if flags.get("details") else next(kind for kind in _FORMATS if kind.name == name)
    if file is None:
        return Stdout(kind, flags)
    return TableFile(kind, file, folder, flags) if issubclass(kind, Table) else GalleryFile(file, flags)


def _refuse_unfit(file: Path) -> None:
    fix = "name a file that ends in .txt, .csv, .tsv, .jsonl, .json or .html"
    if has_photo_suffix(file.name):
        raise FileError(file, "has a photo's name, and photos are never written to", fix)
    if _UNWRITABLE.fullmatch(file.suffix):
        raise FileError(file, f"can't be written as {file.suffix}", fix)
    if file.is_file() and _is_no_text(file):
        raise FileError(file, "holds a photo or other data, which is never written over", "choose another name")


def _is_no_text(file: Path) -> bool:
    with suppress(TTLLCapError):
        load_image(file, shortest_side=1)
        return True
    with file.open("rb") as content:
        start = content.read(1000)
    return b"\0" in start and not start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))


def _usual_format(file: Path | None, has_details: bool) -> str:
    suffix = file.suffix.lower() if file else ""
    kind = next((kind for kind, suffixes in _FORMATS.items() if suffix in suffixes), None)
    if has_details and kind in (None, Text):
        return JsonLines.name
    if kind is None:
        raise FileError(file, "has a suffix that names no format", "add --format, or end it in .txt, .csv or .jsonl")
    return kind.name


def search(paths: Sequence[str], on_error: OnError, photo_filter: PhotoFilter) -> list[Photo]:
    """It says what was passed over."""
    photos = find_photos(paths, on_error, photo_filter)
    if passed_over := photo_filter.passed_over():
        LOGGER.info(f"Passed over: {passed_over}.")
    if photo_filter.unused_patterns:
        warnings.warn(f"--exclude {some(photo_filter.unused_patterns)} matches nothing.", stacklevel=1)
    return photos


class Run:
    """Every process makes one. Only the main process's reads the folder, writes and prints."""

    def __init__(self, paths: Sequence[str], output: Output, processes: Processes, exclude: Sequence[str] = ()) -> None:
        self.paths, self.output, self.processes, self.exclude = paths, output, processes, exclude
        self._total = 0

    def complete(self, caption: Callable[[list[str]], Iterable[Batch]]) -> int:
        """Gives the exit status. `caption` is not called if nothing is left to do."""
        try:
            if photos := self.processes.from_main(self._plan):
                self._record(photos, caption([photo.path for photo in photos]))
            return self._finish() if self.processes.is_main else 0
        except BaseException:
            if self._total and self.output.has_stopped_work():
                LOGGER.warning("The captions so far are kept; repeat the command to continue.")
            raise

    def _plan(self) -> list[Photo]:
        output = self.output
        photos = search(self.paths, self._skip_folder, PhotoFilter(self.exclude, output.takes_raw))
        pending = output.pending(photos)
        self._total += len(photos)
        if done := self._total - len(pending) - output.skipped - output.sharing - len(output.unsure):
            LOGGER.info(f"{done:,} of {self._total:,} images already have their caption.")
        if reviewed := sum(photo in output.history.ids and bool(output.history.words(photo)) for photo in photos):
            LOGGER.info(f"Captions that were accepted or changed in `ttllcap review`, and are kept: {reviewed:,}.")
        # A damaged photo stays pending for ever, and is not worth loading the model for.
        for position, photo in enumerate(pending):
            try:
                load_image(photo.path, shortest_side=1)
                return pending[position:]
            except TTLLCapError as error:
                output.skip(error)
        return []

    def _skip_folder(self, error: TTLLCapError) -> None:
        self.output.skip(error)
        self._total += 1

    def _record(self, photos: list[Photo], batches: Iterable[Batch]) -> None:
        remaining = iter(photos)
        with tqdm(desc="Captioning", total=len(photos), unit="image", disable=not self.processes.is_main) as bar:
            for batch in batches:
                self.processes.from_main(partial(self._add, batch, remaining))
                bar.update(len(batch))

    def _add(self, batch: Batch, photos: Iterator[Photo]) -> None:
        entries = {}
        for outcome, photo in zip(batch, photos, strict=False):
            if isinstance(outcome, TTLLCapError):
                self.output.skip(outcome)
            else:
                entries[photo] = self.output.entry(outcome)
        if entries:
            self.output.add(entries)

    def _finish(self) -> int:
        if self.output.skipped == self._total:
            raise TTLLCapError("No image could be captioned.")
        self.output.finish()
        if unsure := self.output.unsure:
            LOGGER.warning(f"{len(unsure):,} of {self._total:,} images are below --min_confidence, and got no caption:")
            for photo in sorted(unsure):
                LOGGER.warning(f"  {unsure[photo] or 0:.3f}  {photo.path}")
        if self.output.skipped:
            LOGGER.warning(f"Skipped {self.output.skipped:,} of {self._total:,} images.")
        return int(self.output.skipped > 0)
