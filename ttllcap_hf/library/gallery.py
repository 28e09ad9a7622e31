"""A web page that holds its own thumbnails, so that it shows every format of photo and can be sent alone."""

import base64
import os
import re
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

from joblib import cpu_count
from lxml import etree
from tqdm.auto import tqdm

from ..photos.images import thumbnail
from ..records import UNSURE_BELOW
from ..support.errors import LOGGER, FileError, TTLLCapError
from ..support.processes import batched
from .history import MODEL, REVIEW, Entry, History
from .identity import stamp_of
from .names import Photo, one_line
from .place import open_place, sort_out
from .sidecars import TextSidecars, XmpSidecars

THUMBNAIL_SIDE = 320
_GENERATOR = '<meta name="generator" content="ttllcap caption"'
_THUMBNAIL = re.compile(rb'<img data-stamp="([\d ]+)" src="(data:image/jpeg;base64,[\w+/=]+)"')


class Gallery:
    """Under a photo stand a person's caption and what its sidecars say, or else the model's, each with its origin."""

    name, separator, closing, needs_details = "html", "", "</body>\n</html>\n", True
    opening = f"""<!DOCTYPE html>
<meta charset="utf-8">
{_GENERATOR}>
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Captions</title>
<style>
:root {{ color-scheme: light dark; font: 16px/1.4 system-ui, sans-serif; }}
body {{ display: grid; grid-template-columns: repeat(auto-fill, minmax(240px, 1fr)); gap: 24px; margin: 24px; }}
figure {{ margin: 0; overflow-wrap: anywhere; content-visibility: auto; contain-intrinsic-size: auto 300px; }}
img {{ display: block; width: 100%; height: 220px; object-fit: contain; background: #8882; margin-bottom: 8px; }}
header {{ grid-column: 1 / -1; }}
h1, p {{ margin: 0; }}
figcaption p {{ white-space: pre-line; }}
small + p {{ margin-top: 8px; }}
small {{ display: block; color: color-mix(in srgb, currentColor 70%, transparent); }}
mark {{ background: #ffd866; color: #000; border-radius: 4px; padding: 0 6px; font-weight: 600; }}
body:has(:checked) figure:not(:has(mark)) {{ display: none; }}
</style>
<body>
<header>
<h1>Captions</h1>
<p>Made with ttllcap-hf. A model's caption can be wrong, and one marked as unsure, with a confidence under
{UNSURE_BELOW:.0%}, often is.</p>
<label><input type="checkbox"> Show only the unsure</label>
</header>
"""

    def __init__(self, path: Path, history: History) -> None:
        self.path, self._history, self._folder = path, history, path.resolve().parent
        self._said: dict[Photo, dict[str, tuple[Entry, str]]] = {}  # By the text, each with its origin.
        self._thumbnails: dict[bytes, int] = {}  # Where the line of each starts in the earlier page.
        self._faults: set[str] = set()

    @staticmethod
    def captions(path: Path) -> Iterator[tuple[str, str]]:
        """Each captioned photo's name and first caption."""
        return ((name, texts[0]) for name, texts, _ in _figures(path) if texts)

    def open(self, photos: Sequence[Photo]) -> None:
        """Reads what the reviews and the sidecars say."""
        self._history.identify(photos)
        self._said = defaultdict(dict)
        for photo in photos:
            if words := self._history.words(photo):
                self._said[photo][one_line(words)] = Entry(words, REVIEW), "Checked by a person."
        for place in (TextSidecars(), XmpSidecars()):
            for photo, held in sort_out(place, self._history, open_place(place, self._history, photos)).items():
                if fault := held.found.fault:
                    if str(fault) not in self._faults:
                        LOGGER.warning(f"{fault.path} is not shown ({fault.reason}).")
                    self._faults.add(str(fault))
                elif held.entry and held.entry.text and not self._is_withdrawn(photo, held.entry):
                    for each in place.sharing(photo):
                        origin = f"From the {place.suffix} sidecar."
                        self._said[each].setdefault(one_line(held.entry.text), (held.entry, origin))

    def has_own(self, photo: Photo) -> bool:
        return bool(self._said.get(photo))

    def needs_model(self, photo: Photo) -> bool:
        """For a caption, or for the confidence of one that it wrote into a sidecar."""
        entries = [entry for entry, _ in self._said.get(photo, {}).values()]
        return all(entry.by == MODEL and entry.confidence is None for entry in entries)

    def read_earlier(self) -> list[tuple[str, str]]:
        """Finds the thumbnails that can serve again. Gives the names and captions that were typed into the page."""
        typed = [(name, text) for name, texts, is_edited in _figures(self.path) if is_edited for text in texts]
        with self.path.open("rb") as file:
            for line in iter(file.readline, b""):
                if found := _THUMBNAIL.search(line):
                    self._thumbnails[found[1]] = file.tell() - len(line)
        return typed

    def rows(self, entries: Iterable[tuple[Photo, Entry]]) -> Iterator[str]:
        """Each entry is the model's."""
        progress = tqdm(entries, "Making thumbnails", unit="image", delay=2, leave=False)
        with ThreadPoolExecutor(min(cpu_count(), 16)) as pool:
            for batch in batched(progress, 64):
                yield from pool.map(self._figure, *zip(*batch, strict=True))

    def _is_withdrawn(self, photo: Photo, entry: Entry) -> bool:
        """A copy of a correction that was undone or corrected again."""
        marks = self._history.marks(photo)
        return entry.by == REVIEW and bool(marks) and one_line(entry.text) not in {one_line(m.caption) for m in marks}

    def _figure(self, photo: Photo, models: Entry) -> str:
        name, said, parts = _as_text(photo.name), self._said.get(photo) or {one_line(models.text): (models, "")}, []
        for text, (entry, origin) in said.items():
            if entry.text is None:
                parts.append(
                    f"<small><mark>Unsure</mark> No caption from {_as_text(entry.model or 'a model')}.</small>"
                )
                continue
            if entry.by == MODEL:
                origin = f"{_credit(models if text == one_line(models.text) else entry)} {origin}".strip()
            parts.append(f'<p dir="auto">{_as_text(entry.text)}</p><small>{origin}</small>')
        return (
            f'<figure data-photo="{name}" data-check="{_check(said)}">\n'
            f'<a href="{self._link(photo.path)}"><img {self._thumbnail(photo)} alt="{name}" loading="lazy"></a>\n'
            f'<figcaption>{"".join(parts)}<small dir="auto">{name}</small></figcaption>\n</figure>\n'
        )

    def _thumbnail(self, photo: Photo) -> str:
        files = photo.path, f"{photo.path}.xmp", f"{os.path.splitext(photo.path)[0]}.xmp"  # A sidecar may turn it.
        stamp = " ".join(
            str(zlib.crc32(str(each).encode())) for each in (self._history.ids[photo], *map(stamp_of, files))
        )
        if (position := self._thumbnails.get(stamp.encode())) is not None:
            with self.path.open("rb") as file:
                file.seek(position)
                if (found := _THUMBNAIL.search(file.readline())) and found[1] == stamp.encode():
                    return f'data-stamp="{stamp}" src="{found[2].decode()}"'
        try:
            content = base64.b64encode(thumbnail(photo.path, THUMBNAIL_SIDE)).decode()
        except TTLLCapError as error:  # It has changed since it was captioned.
            LOGGER.warning(error)
            return 'src="data:,"'
        return f'data-stamp="{stamp}" src="data:image/jpeg;base64,{content}"'

    def _link(self, path: str) -> str:
        photo = Path(path).resolve()
        if photo.drive != self._folder.drive:  # Windows has no relative path between drives.
            return photo.as_uri()
        return quote(os.fsencode(Path(os.path.relpath(photo, self._folder)).as_posix()))


def _figures(path: Path) -> Iterator[tuple[str, list[str], bool]]:
    """Each photo's name and captions, and whether those differ from what was written."""
    with path.open("rb") as file:
        if _GENERATOR.encode() not in file.read(2000):
            raise FileError(path, "is not a gallery that `ttllcap caption` wrote")
        file.seek(max(file.seek(0, os.SEEK_END) - 100, 0))
        if not file.read().rstrip().endswith((b"</html>", b"</figure>")):
            raise FileError(path, "is cut off", "copy or write the gallery again")
        file.seek(0)
        figure: Any
        for _, figure in etree.iterparse(file, tag="figure", html=True, encoding="utf-8"):
            texts = ["".join(paragraph.itertext()) for paragraph in figure.iter("p")]
            yield figure.get("data-photo", ""), texts, figure.get("data-check") != _check(texts)
            figure.clear()


def _check(texts: Iterable[str]) -> str:
    return str(zlib.crc32(re.sub(r"\W", "", "".join(texts)).encode()))


def _credit(entry: Entry) -> str:
    confidence = entry.confidence
    mark = "<mark>Unsure</mark> " if confidence is not None and confidence < UNSURE_BELOW else ""
    sureness = "" if confidence is None else f", with a confidence of {int(100 * confidence)}%"
    return f"{mark}Written by {_as_text(entry.model or 'a model')}{sureness}."


def _as_text(text: str) -> str:
    """For HTML, on one line."""
    text = escape(text.encode(errors="replace").decode())
    return text.replace("\0", "\ufffd").replace("\n", "&#10;").replace("\r", "&#13;")
