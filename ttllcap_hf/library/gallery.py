"""A web page that holds its own thumbnails, so that it shows every format of photo and can be sent alone."""

import base64
import io
import os
import re
import warnings
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from html import unescape
from itertools import islice
from pathlib import Path
from urllib.parse import quote

from joblib import cpu_count
from tqdm.auto import tqdm

from ..corpora.lines import read_lines
from ..photos.images import load_image
from ..support.errors import LOGGER, FileError, TTLLCapError, some
from ..support.processes import batched
from .base import Captioned, Entries, Format, Photo
from .entry import Entry
from .gallery_captions import UNSURE_BELOW, Figcaptions, as_text

THUMBNAIL_SIDE = 320
_GENERATOR = '<meta name="generator" content="ttllcap caption"'
_NAME = re.compile(r'data-photo="([^"]*)"')
_UNCAPTIONED = "<figure data-uncaptioned="  # Such a photo is tried again, and each run writes its figure anew.


class Gallery(Format):
    name = "html"
    needs_details = shows_unsure = True
    # HTML lets a page leave its body open, so later runs can add to its end.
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

    @cached_property
    def _figcaptions(self) -> Figcaptions:
        return Figcaptions(self.photos, self.origins)

    def rows(self, captioned: Iterable[Captioned]) -> Iterator[str]:
        return self.entry_rows([(photo, Entry(caption)) for photo, caption in captioned])

    def entry_rows(self, entries: Entries) -> Iterator[str]:
        progress = tqdm(entries, "Making thumbnails", unit="image", delay=2, leave=False)
        with ThreadPoolExecutor(min(cpu_count(), 16)) as pool:
            for batch in batched(progress, 64):
                thumbnails = pool.map(_thumbnail, [photo.path for photo, _ in batch])
                for (photo, entry), thumbnail in zip(batch, thumbnails, strict=True):
                    yield self._figure(photo, entry, thumbnail)

    def read_names(self, path: Path) -> Iterator[str]:
        if not any(_GENERATOR in line for _, line in islice(read_lines(path), 20)):
            raise FileError(path, "is another web page")
        for _, line in read_lines(path):
            yield from map(unescape, _NAME.findall(line))

    def is_outdated(self, path: Path) -> bool:
        return any(line != updated for line, updated in self._updated_lines(path))

    def reopen(self, path: Path, draft: Path) -> None:
        is_dropped = False
        with draft.open("w", encoding="utf-8", newline="") as file:
            for _, line in self._updated_lines(path):
                is_dropped |= line.startswith(_UNCAPTIONED)
                file.write("" if is_dropped else line)
                is_dropped &= "</figure>" not in line

    def _updated_lines(self, path: Path) -> Iterator[tuple[str, str]]:
        """Each line of an earlier page, and the same with the corrections made since."""
        photos, photo, edited = {photo.name: photo for photo in self.photos}, None, []
        with path.open(encoding="utf-8", newline="") as file:
            for line in file:
                updated: str | None = line
                if line.lstrip().startswith("<figure"):
                    photo = photos.get(unescape(found[1])) if (found := _NAME.search(line)) else None
                if photo and "<figcaption" in line and (updated := self._figcaptions.updated(photo, line)) is None:
                    edited.append(photo.name)
                yield line, updated or line
        if edited:
            fault = "was edited or is from an earlier release, so it lacks the corrections of"
            warnings.warn(f"{path} {fault} {some(edited)}; pass --overwrite to make it anew.", stacklevel=1)

    def _figure(self, photo: Photo, entry: Entry, thumbnail: str) -> str:
        name, own = as_text(photo.name), self._figcaptions.own(photo)
        opening = "<figure data-photo=" if own or entry.text is not None else _UNCAPTIONED
        return (
            f'{opening}"{name}">\n'
            f'<a href="{self._link(photo.path)}"><img src="{thumbnail}" alt="{name}" loading="lazy"></a>\n'
            f"{self._figcaptions.line(photo, own, entry)}\n</figure>\n"
        )

    def _link(self, path: str) -> str:
        photo = Path(path).resolve()
        if photo.drive != self.folder.drive:  # Windows has no relative path between drives.
            return photo.as_uri()
        return quote(os.fsencode(Path(os.path.relpath(photo, self.folder)).as_posix()))


def _thumbnail(path: str) -> str:
    try:
        image = load_image(path, shortest_side=THUMBNAIL_SIDE)
    except TTLLCapError as error:  # It has changed since it was captioned.
        LOGGER.warning(error)
        return "data:,"
    image.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    image.info.clear()  # Or the photo's comment would travel with the page.
    file = io.BytesIO()
    image.save(file, "JPEG", quality=75)
    return f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"
