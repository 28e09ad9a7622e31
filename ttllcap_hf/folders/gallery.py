"""A web page that holds its own thumbnails, so that it shows every format of photo and can be sent alone."""

import base64
import io
import os
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from html import escape, unescape
from itertools import islice
from pathlib import Path
from urllib.parse import quote

from tqdm.auto import tqdm

from ..data.images import load_image
from ..data.lines import read_lines
from ..support.errors import LOGGER, FileError, TTLLCapError
from ..support.processes import batched
from .base import Captioned, Format

THUMBNAIL_SIDE = 320
_GENERATOR = '<meta name="generator" content="ttllcap caption"'


class Gallery(Format):
    name = "html"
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
small {{ display: block; opacity: 0.7; }}
</style>
<body>
"""

    def rows(self, captioned: Iterable[Captioned]) -> Iterator[str]:
        progress = tqdm(captioned, "Making thumbnails", unit="image", delay=2, leave=False)
        with ThreadPoolExecutor(min(os.cpu_count() or 1, 16)) as pool:
            for batch in batched(progress, 64):
                yield from pool.map(self._figure, batch)

    def read_names(self, path: Path) -> Iterator[str]:
        if not any(_GENERATOR in line for _, line in islice(read_lines(path), 20)):
            raise FileError(path, "is another web page")
        for _, line in read_lines(path):
            yield from map(unescape, re.findall(r'data-photo="([^"]*)"', line))

    def _figure(self, captioned: Captioned) -> str:
        photo, caption = captioned
        name, text = escape(photo.name).replace("\n", "&#10;").replace("\r", "&#13;"), escape(caption)
        return (
            f'<figure data-photo="{name}">\n'
            f'<a href="{self._link(photo.path)}"><img src="{_thumbnail(photo.path)}" alt="{name}" loading="lazy"></a>\n'
            f'<figcaption dir="auto">{text}<small dir="auto">{name}</small></figcaption>\n</figure>\n'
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
