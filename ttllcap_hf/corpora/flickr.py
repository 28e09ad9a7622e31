"""The caption files of Flickr8k and Flickr30k, and the lists that divide them into splits."""

import re
import warnings
from collections.abc import Iterable, Iterator
from itertools import dropwhile
from pathlib import Path

from ..support.errors import TTLLCapError
from .cells import split_loosely
from .file_names import EXTENSION
from .lines import Lines, is_mostly, peek, read_lines
from .records import Record, canonical_split, missing_split, to_captions

NUMBERED_IMAGE = re.compile(rf".*{EXTENSION}#\d.*", re.IGNORECASE)
IMAGE_CELL = re.compile(rf'.*{EXTENSION}(#\d.*|"? *+([\t,;|].*)?)', re.IGNORECASE)
TOKEN_LINE = re.compile(rf'[\s"]*+([^\t,;|#]+?{EXTENSION})(?:#\d++)?"?(?: *+([\t,;|])| |$)(.*)', re.IGNORECASE)
SPLIT_LISTS = {
    "train": ("flickr_8k.trainimages.txt", "train.txt"),
    "val": ("flickr_8k.devimages.txt", "val.txt"),
    "test": ("flickr_8k.testimages.txt", "test.txt"),
}


def token_records(path: Path, lines: Lines) -> Iterator[Record]:
    """Lines of `name.jpg#0<TAB>caption` or the reverse, below any title."""
    for number, line in dropwhile(lambda entry: not IMAGE_CELL.fullmatch(entry[1][:2000]), lines):
        place = f"{path}, line {number}"
        if not line.strip(",;|\t "):
            continue
        caption, _, name = line.rpartition("\t")
        match = TOKEN_LINE.fullmatch(line) or TOKEN_LINE.fullmatch(f"{name}\t{caption}")
        cells = [cell for cell in split_loosely(match[3], match[2] or "\t") if cell] if match else []
        if match is None or (len(cells) > 1 and match[2] in ("\t", "|")):
            raise TTLLCapError(f"{place} is not an image's name and then a caption; make it those two alone.")
        # Commas within a caption need no quotes here, since nothing follows it.
        yield Record(place, to_captions(match[3] if len(cells) > 1 else cells, place), file_name=match[1])


def mend_results(lines: Lines) -> Lines:
    """Flickr30k's results.csv was published with a line that lacks its second bar."""
    return ((number, re.sub(r"^([^|]*+\| \d)  (?=[^|]*$)", r"\1| ", line)) for number, line in lines)


def select_by_split_list(
    path: Path, records: Iterable[Record], split: str, expects_lists: bool = True
) -> Iterator[Record]:
    """The records whose images are in the list of `split` that lies beside `path`."""
    beside = {file.name.lower(): file for file in path.parent.glob("*.[tT][xX][tT]") if file.name != path.name}
    lists = {
        name: beside[file_name]
        for name, file_names in SPLIT_LISTS.items()
        for file_name in reversed(file_names)
        if file_name in beside and _lists_images(beside[file_name])
    }
    if not lists and expects_lists:
        warnings.warn(
            f"No split lists lie beside {path}, so every caption in it is used, whatever its split; put "
            "Flickr_8k.{train,dev,test}Images.txt or {train,val,test}.txt there to select one.",
            stacklevel=2,
        )
    if not lists:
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
    return is_mostly(peek(read_lines(path))[0], re.compile(r"\s*+\S++\s*+"))


def _stem(name: str) -> str:
    # Flickr30k Entities lists its images without their extension.
    return re.sub(rf"{EXTENSION}(?<!\.\d)$", "", name.strip().lower())
