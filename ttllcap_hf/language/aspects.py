"""What can be said of a picture beside its subject: the package's own aspects, and those of a user's file."""

import math
import re
import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError

from ..support.errors import FileError
from .words import with_article

_SUBJECTS = ("something", "an animal", "an object", "a small thing")
_LONGEST, _MOST_PHRASES = 100_000, 1000
_SIGNS = " .-*•[]\"'"  # Around a phrase in a list.
_FORM = 'write a line for each aspect, as in "pose: in flight, perched, swimming"'


class Option(NamedTuple):
    phrase: str  # Empty for "none of these".
    probes: tuple[str, ...]  # What the encoder reads for it.
    least: float  # The cosine from which it is said.
    needs: str = ""  # Another aspect's phrase, or a noun, that must hold too.


Aspects = dict[str, list[Option]]


@cache
def own_aspects() -> Aspects:
    aspects = {}
    for name, table in tomllib.loads(Path(__file__).with_name("aspects.toml").read_text(encoding="utf-8")).items():
        listed = [*table.get("phrases", ()), *table.get("none", ())]
        entries = {phrase: {"probes": [table["probe"].replace("*", phrase)]} for phrase in listed} | table.get(
            "more", {}
        )
        aspects[name] = [
            Option(
                "" if phrase in table.get("none", ()) else phrase, _filled(own["probes"]), own["least"], own["needs"]
            )
            for phrase, own in ((phrase, {"needs": ""} | table | entry) for phrase, entry in entries.items())
        ]
    return aspects


def users_aspects(text: str) -> Aspects:
    """From the text of `read_aspects`. One named "pose of a bird" is for photos of birds alone."""
    aspects = {}
    for line in text.splitlines():
        name, *phrases = line.split("\t")
        subject = re.sub(r"^(?:an?|the) ", "", name.partition(" of ")[2])
        subjects = (with_article(subject),) if subject else _SUBJECTS
        least = 0.025 * math.log(max(len(phrases), 2)) + 0.03  # The best of more phrases reaches further by chance.
        options = [Option(phrase, _filled([f"{{}} {phrase}"], subjects), least, subject) for phrase in phrases]
        aspects[f"your {name}"] = options + [Option("", subjects, least)] * (len(options) == 1)
    return aspects


def _filled(probes: list[str], subjects: tuple[str, ...] = _SUBJECTS) -> tuple[str, ...]:
    return tuple(dict.fromkeys(probe.replace("{}", subject) for probe in probes for subject in subjects))


def read_aspects(path: Path) -> str:
    """A line for each aspect: its name and its phrases, with tabs between them."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(_LONGEST + 1)
    except OSError as error:
        raise FileError(path, f"can't be read ({error.strerror})") from None
    except UnicodeDecodeError:
        raise FileError(path, "is not UTF-8 text", "save it as UTF-8") from None
    if len(text) > _LONGEST:
        raise FileError(path, f"is longer than {_LONGEST:,} characters")
    aspects = _from_json(path, text) if text.lstrip().startswith("{") else _from_lines(path, text)
    if sum(map(len, aspects.values())) > _MOST_PHRASES:
        raise FileError(path, f"has more than {_MOST_PHRASES:,} phrases")
    rows = [
        [cell for each in (name, *own) if (cell := " ".join(each.split()).strip(_SIGNS))]
        for name, own in aspects.items()
    ]
    if not rows or (empty := [row for row in rows if len(row) < 2]):
        raise FileError(path, f"has no phrases for '{''.join(empty[0])}'" if rows else "has no aspects", _FORM)
    return "".join("\t".join(dict.fromkeys(row)) + "\n" for row in rows)


def _from_lines(path: Path, text: str) -> dict[str, list[str]]:
    """A line without a name goes on with the aspect above it."""
    aspects, name = dict[str, list[str]](), None
    for number, line in enumerate(text.splitlines(), 1):
        if not line.strip(_SIGNS + ",;\t") or line.startswith("#"):
            continue
        start, colon, phrases = line.rpartition(":")
        if (name := start.strip() if colon else name) is None:
            raise FileError(path, "belongs to no aspect", _FORM, number)
        aspects.setdefault(name, []).extend(re.split("[,;]", phrases))
    return aspects


def _from_json(path: Path, text: str) -> dict[str, list[str]]:
    try:
        return TypeAdapter(dict[str, list[str]], config={"coerce_numbers_to_str": True}).validate_json(text)
    except ValidationError:
        raise FileError(path, "is not JSON with a list of phrases for each aspect", _FORM) from None
