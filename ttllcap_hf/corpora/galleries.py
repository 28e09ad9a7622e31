"""The captions of the web page that `ttllcap caption --format html` writes."""

import re
from collections.abc import Iterator
from html.parser import HTMLParser
from pathlib import Path

from ..support.errors import FileError, first_line
from .lines import Lines
from .records import Record, to_captions

HTML_START = re.compile(r"\s*<(!doctype html|html[\s>])", re.IGNORECASE)
MAX_FIGURE_LENGTH = 500_000  # A figure with its thumbnail takes under 100,000.
_FED_LENGTH = 100_000  # The parser scans an unfinished tag again each time that it is fed.


def gallery_records(path: Path, head: list[str], lines: Lines) -> Iterator[Record]:
    if not any("ttllcap caption" in line for line in head):
        raise FileError(path, "is a web page that `ttllcap caption` did not write", "name a file of captions")
    figures, waiting, since_figure = _Figures(), "", 0
    for number, line in lines:
        waiting += f"{line}\n"
        since_figure += len(line) + 1
        if since_figure > MAX_FIGURE_LENGTH:
            fault = f"passes the limit of {MAX_FIGURE_LENGTH:,} characters for a photo"
            raise FileError(path, fault, "write the gallery again", number)
        if len(waiting) > _FED_LENGTH:
            records, waiting = figures.read(path, waiting), ""
            since_figure = 0 if records else since_figure
            yield from records
    yield from figures.read(path, waiting)
    if figures.name is not None:
        raise FileError(path, f"ends within the figure of {figures.name!r}", "copy or write the gallery again")


class _Figures(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.name: str | None = None
        self.text, self.is_caption = "", False
        self.finished: list[tuple[str, str]] = []

    def read(self, path: Path, text: str) -> list[Record]:
        """The figures that `text` completes."""
        try:
            self.feed(text)
        except AssertionError as error:  # How it reports a malformed declaration.
            raise FileError(path, f"is not usable HTML ({first_line(error)})", "write the gallery again") from None
        places, self.finished = [(f"{path}, photo {name!r}", name, text) for name, text in self.finished], []
        return [Record(place, to_captions(text, place), file_name=name) for place, name, text in places]

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if tag == "figure":
            self.name, self.text = dict(attrs).get("data-photo"), ""
        elif tag in ("figcaption", "small"):  # Small print follows the first caption, which is the one that counts.
            self.is_caption = tag == "figcaption"

    def handle_data(self, data: str) -> None:
        if self.is_caption:
            self.text += data

    def handle_endtag(self, tag: str) -> None:
        if tag == "figcaption" and self.name is not None:
            self.finished.append((self.name, self.text))
            self.name, self.is_caption = None, False
