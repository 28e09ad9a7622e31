"""The caption files of Flickr8k and Flickr30k, and the lists that divide them into splits."""

import re
import warnings
from collections.abc import Iterable, Iterator
from itertools import dropwhile
from pathlib import Path

from ..errors import TTLLCapError
from .lines import Lines, is_mostly, peek, read_lines
from .records import Record, canonical_split, missing_split, to_captions

# `name.jpg#0<TAB>caption`, or results.csv's `name.jpg| 0| caption`. The published files have a name that ends in
# ".jpg.1" and a line without its second bar.
TOKEN_LINE = re.compile(
    r"\s*+([^\t|#]+?\.(?:jpe?g|png|webp)(?:\.\d)?)(?:#\d++\s*+[,;|]?| *+\|\s*+\d++(?:\s*+\||\s\s)|\t(?!.*\t))(.*)",
    re.IGNORECASE,
)
SPLIT_LISTS = {
    "train": ("flickr_8k.trainimages.txt", "train.txt"),
    "val": ("flickr_8k.devimages.txt", "val.txt"),
    "test": ("flickr_8k.testimages.txt", "test.txt"),
}


def token_records(path: Path, lines: Lines) -> Iterator[Record]:
    for number, line in dropwhile(lambda entry: not TOKEN_LINE.match(entry[1]), lines):
        place = f"{path}, line {number}"
        match = TOKEN_LINE.match(line)
        if match is None:
            raise TTLLCapError(f"{place} is not an image's name and a caption, as the lines before it are; mend it.")
        yield Record(place, to_captions(match[2], place), file_name=match[1])


def select_listed(path: Path, records: Iterable[Record], split: str) -> Iterator[Record]:
    """The records whose images are in the list of `split` that lies beside `path`."""
    beside = {file.name.lower(): file for file in path.parent.glob("*.[tT][xX][tT]") if file.name != path.name}
    lists = {
        name: beside[file_name]
        for name, file_names in SPLIT_LISTS.items()
        for file_name in reversed(file_names)
        if file_name in beside and _lists_images(beside[file_name])
    }
    if not lists:
        warnings.warn(
            f"No split lists lie beside {path}, so every caption in it is used, whatever its split; put "
            "Flickr_8k.{train,dev,test}Images.txt or {train,val,test}.txt there to select one.",
            stacklevel=2,
        )
        yield from records
        return
    if canonical_split(split) not in lists:
        raise missing_split(path, split, lists)
    listing = lists[canonical_split(split)]
    listed = {_stem(line) for _, line in read_lines(listing)}
    found = False
    for record in records:
        if _stem(record.file_name or "") in listed:
            found = True
            yield record
    if not found:
        raise TTLLCapError(f"{listing} names none of the images in {path}; use the lists of the same data set.")


def _lists_images(path: Path) -> bool:
    """A train.txt may as well hold captions."""
    return is_mostly(peek(read_lines(path))[0], re.compile(r"\s*\S+\s*"))


def _stem(name: str) -> str:
    # Flickr30k Entities lists its images without their extension.
    return re.sub(r"\.(jpe?g|png|webp)$", "", name.strip().lower())
