"""Lists of place and object names, for the Socratic prompts."""

import hashlib
import re
from pathlib import Path

from ..support.errors import TTLLCapError, first_line
from .lines import is_mostly, peek, read_lines
from .records import to_captions

# The URL and SHA-256 of each list.
PUBLISHED = {
    "places365": (
        "https://raw.githubusercontent.com/CSAILVision/places365/master/categories_places365.txt",
        "2affba635eb657e7ca95f4e6cc69bd9fac29ef4c32aeb83cafdfcd06ec6a1ea6",
    ),
    "tencent-ml-images": (
        "https://raw.githubusercontent.com/Tencent/tencent-ml-images/81eb26807409bfe3e405fd63a271fa7f55669e17"
        "/data/dictionary_and_semantic_hierarchy.txt",
        "4271c1bd49405c1453021a38039343bd810d8dc3a0fab23941fb286d528d45ce",
    ),
}
PLACES_LINE = re.compile(r'[\s"]*+/[a-z]/(?P<name>[^\s,;"]++)[\s,;"\d]*+', re.I)
# The index, the WordNet id, the parent's index, and the synonyms.
TENCENT_LINE = re.compile(r'[^\t,;|]*+([\t,;|])[ "]*+n\d{8}[ "]*+\1[^\t,;|]*+\1[ "]*+(?P<name>[^\t,;|"]++).*', re.I)


def read_vocabulary(source: str | Path) -> list[str]:
    """The distinct class names, in order, of a published list's name, a URL or a file."""
    head, lines = peek(read_lines(_locate(source)))
    pattern = next((pattern for pattern in (PLACES_LINE, TENCENT_LINE) if is_mostly(head, pattern.fullmatch)), None)
    names: list[str] = []
    for number, line in lines:
        place = f"{source}, line {number}"
        if pattern is None:
            if "\t" in line.strip():
                raise TTLLCapError(f"{place} has several columns; write one class name on each line.")
            names += to_captions(line, place)
        elif match := pattern.fullmatch(line):
            # Places365 puts the qualifier last, as in apartment_building/outdoor.
            name = " ".join(reversed(match["name"].split("/"))) if pattern is PLACES_LINE else match["name"]
            names += to_captions(name.replace("_", " "), place)
        elif names and line.strip(",;|\t "):
            raise TTLLCapError(f"{place} is not a class in the form of the lines before it; mend or remove it.")
    if not names:
        raise TTLLCapError(f"{source} holds no class names; write one on each line.")
    return list(dict.fromkeys(names))


def download(url: str, sha256: str | None = None) -> Path:
    """The file at `url`, fetched once into the cache of `datasets`."""
    import datasets

    # Without the ETag in its key, a cached file is found with no connection.
    settings = datasets.DownloadConfig(use_etag=False)
    try:
        path = Path(datasets.DownloadManager(download_config=settings, record_checksums=False).download(url))
    except Exception as error:  # fsspec and its HTTP clients share no base class.
        cause = first_line(error.__cause__ or error)
        raise TTLLCapError(
            f"{url} can't be downloaded ({cause}); check the connection, or name a local copy."
        ) from error
    if sha256 is not None and hashlib.sha256(path.read_bytes()).hexdigest() != sha256:
        path.unlink()  # Or a proxy's error page would stay in the cache for good.
        raise TTLLCapError(f"{url} is not the published list (its SHA-256 differs); try again, or name a local copy.")
    return path


def _locate(source: str | Path) -> Path:
    name = str(source)
    if name.lower() in PUBLISHED:
        return download(*PUBLISHED[name.lower()])
    if name.lower().startswith(("http://", "https://")):
        return download(name)
    path = Path(source).expanduser()
    if not path.exists():
        raise TTLLCapError(f"{source} does not exist; name a file, a URL, {' or '.join(map(repr, PUBLISHED))}.")
    return path
