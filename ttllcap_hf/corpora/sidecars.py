"""A folder of photos, each with its captions in a file beside it: a.txt or a.jpg.txt, a.caption, or a.xmp."""

import os
import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

from ..library.sidecars import sidecar_bytes
from ..library.xmp import read_sidecar
from ..photos.search import PhotoFilter, has_raw_suffix, is_mask
from ..support.errors import LOGGER, FileError, some
from .json_layouts import JSON_START, json_records
from .lines import read_lines
from .records import CaptionColumnError, Record, is_file_name, is_split_name, parts_of_split, to_captions
from .tables import DANGLING, LIST_MARK, RULE

_SUFFIXES = (".txt", ".caption", ".xmp")
_MARKDOWN = re.compile(r"^(?:#{1,6}|>) |\*\*")
_STOP = re.compile(r"[.!?。！？…][\"'”’)]*$")
_LEAST_WIDTH = 30  # Nobody wraps text more narrowly.


def has_sidecars(folder: Path) -> bool:
    return any(any(_match(names)[0].values()) for _, names in _listings(folder))


def split_folder(folder: Path, split: str | None) -> Path:
    """The subfolder of `split`, if the folder is divided into splits."""
    entries = [entry for entry in folder.iterdir() if not entry.name.startswith(".")]
    subfolders = [entry for entry in entries if os.path.isdir(entry)]
    splits = {entry.name: entry for entry in subfolders if is_split_name(entry.name)}
    is_divided = len(splits) > 1 or len(splits) == len(subfolders) == 1
    if split is None or not is_divided or any(is_file_name(entry.name) for entry in entries):
        return folder
    return parts_of_split(splits, split, folder)[0]


def sidecar_records(folder: Path, column: str | None, encoding: str) -> Iterator[Record]:
    """A record for each photo that has a sidecar. `column` may choose one kind of them: txt, caption or xmp."""
    kind = f".{column.lower().lstrip('.')}" if column else None
    bare, strays, masks = [], [], 0
    for inner, names in _listings(folder):
        relative = inner.relative_to(folder)
        sidecars, unclaimed = _match(names, kind if kind in _SUFFIXES else None)
        strays += [(relative / name).as_posix() for name in unclaimed]
        for photo, own in sidecars.items():
            if is_mask(photo):
                masks += 1
                continue
            name = (relative / photo).as_posix()
            found = {sidecar: texts for sidecar in own if (texts := sidecar_captions(inner / sidecar, encoding))}
            if len(set(found.values())) > 1:
                example = Path(next(iter(found))).suffix[1:].lower()
                fix = f"keep one kind of sidecar, or pass --caption_column {example} or the like"
                raise CaptionColumnError(inner / photo, f"has different captions in {some(found)}", fix)
            if not found:
                bare.append(name)
            if own:
                yield Record(str(inner / own[0]), next(iter(found.values()), ()), file_name=name)
    if masks:
        LOGGER.info(f"Passed over: {masks:,} mask{'s' * (masks > 1)}.")
    for names, fault in (
        (bare, f"has an empty sidecar or none for {len(bare):,} of its photos"),
        (strays, "has files that are the sidecar of no photo or of several, and are left out"),
    ):
        if names:
            warnings.warn(f"{folder} {fault}: {some(names)}.", stacklevel=1)


def sidecar_captions(path: Path, encoding: str) -> tuple[str, ...]:
    """One a line, or one for each item of a list. Other Markdown, and text that is wrapped, is one caption."""
    if not os.path.isfile(path):  # A link that leads nowhere.
        return ()
    try:
        if path.suffix.lower() == ".xmp":
            return to_captions(read_sidecar(path).description, str(path))
        sidecar_bytes(path)  # Refuses one that is too large.
    except OSError as error:
        raise FileError(path, f"can't be read ({error.strerror})", "check its permissions") from None
    lines = [(number, line.strip()) for number, line in read_lines(path, encoding)]
    texts = [text for _, text in lines]
    if texts and JSON_START.match(texts[0]) and (len(texts) > 1 or texts[0].endswith(("]", "}"))):
        try:
            return tuple(text for record in json_records(path, iter(lines), None) for text in record.captions)
        except CaptionColumnError:
            fix = "put the caption under the key 'caption', or write it as plain text"
            raise FileError(path, "is JSON whose caption can't be told", fix) from None
    if len(texts) < 2:
        return to_captions(texts, str(path))
    plain = [_MARKDOWN.sub("", LIST_MARK.sub("", text)) for text in texts if not RULE.fullmatch(text)]
    if all(map(LIST_MARK.match, texts)):
        return to_captions(plain, str(path))
    return to_captions(" ".join(plain) if plain != texts or _is_wrapped(lines) else texts, str(path))


def _is_wrapped(lines: list[tuple[int, str]]) -> bool:
    """Whether a sentence runs on into the next line. Separate captions often lack a stop or a capital, too."""
    breaks = [(line, then) for (number, line), (after, then) in pairwise(lines) if after == number + 1]
    unfinished = [
        line
        for line, then in breaks
        if DANGLING.search(line) or not (_STOP.search(line) or (then[0].isupper() and ". " not in line))
    ]
    if not unfinished or 2 * len(unfinished) < len(breaks):
        return False
    if any(DANGLING.search(line) or line[-1] in ",:;" for line in unfinished):
        return True
    width = max(len(line) for _, line in lines)
    is_filled = width >= _LEAST_WIDTH and all(len(line) + len(then.split()[0]) >= width for line, then in breaks)
    is_one_sentence = len(unfinished) == len(lines) - 1 and lines[0][1][0].isupper()
    return bool(_STOP.search(lines[-1][1])) and (is_filled or is_one_sentence)


def _listings(folder: Path) -> Iterator[tuple[Path, list[str]]]:
    """Each folder with its files, sorted, and without what is hidden or in a bin."""

    def warn(error: OSError) -> None:
        warnings.warn(f"{error.filename} can't be listed ({error.strerror}), so it is left out.", stacklevel=1)

    seen, wanted = set(), PhotoFilter()
    for inner, subfolders, files in os.walk(folder, onerror=warn, followlinks=True):
        if (real := os.path.realpath(inner)) in seen:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(name for name in subfolders if wanted.takes(name, name, is_folder=True))
        yield Path(inner), sorted(name for name in files if not name.startswith("."))


def _match(names: list[str], kind: str | None = None) -> tuple[dict[str, list[str]], list[str]]:
    """The sidecars of each photo in one folder, and those that belong to no one photo."""
    parts = {name: (_spelling(stem), suffix.lower()) for name in names for stem, suffix in [os.path.splitext(name)]}
    others = {_spelling(name): name for name, (_, suffix) in parts.items() if suffix not in _SUFFIXES}
    by_stem = defaultdict(list)
    for name in filter(is_file_name, others.values()):
        by_stem[parts[name][0]].append(name)
    present = set(parts.values())
    sidecars: dict[str, list[str]] = {photo: [] for photos in by_stem.values() for photo in _distinct(photos)}
    unclaimed = []
    for name, (stem, suffix) in parts.items():
        if suffix not in _SUFFIXES or kind not in (None, suffix):
            continue
        # a.jpg.txt is the sidecar of a.jpg, whatever that file is, and leaves a.txt to a.png.
        owners = _distinct([photo for photo in by_stem.get(stem, ()) if (_spelling(photo), suffix) not in present])
        owners = [others[stem]] if stem in others else owners
        if len(owners) == 1:
            sidecars.setdefault(owners[0], []).append(name)
        else:
            unclaimed.append(name)
    return dict(sorted(sidecars.items())), unclaimed


def _distinct(photos: list[str]) -> list[str]:
    """A RAW file and the JPEG of its name are one photo."""
    return [photo for photo in photos if not has_raw_suffix(photo)] or photos[:1]


def _spelling(name: str) -> str:
    return unicodedata.normalize("NFC", name)
