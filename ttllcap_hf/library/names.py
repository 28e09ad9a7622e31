"""How outputs spell a photo's name, and a cell."""

import os
import re
import unicodedata
from pathlib import Path

# COCO pads its ids to twelve digits. The leading zero tells them from a date and time.
_COCO_NAME = re.compile(r"(?:COCO_[a-z]+\d{4}_)?(0\d{11})\.\w+", re.ASCII)
# What a spreadsheet would run. Apostrophes that are already there count too, so that escaping can be undone.
_FORMULA = re.compile(r"'*+(?:[\t\r]|\s*+[=+@-])")


def escape_formula(text: str) -> str:
    """Spreadsheets take a cell that starts with an apostrophe as text."""
    return f"'{text}" if _FORMULA.match(text) else text


def unescape_formula(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def coco_id(path: str | Path) -> int | None:
    """The id in a file name such as COCO_val2014_000000391895.jpg or 000000391895.jpg."""
    match = _COCO_NAME.fullmatch(os.path.basename(path))
    return int(match[1]) if match else None


def respelled(name: str) -> str:
    """The same for every way in which a system or an editor spells one name."""
    return unicodedata.normalize("NFC", " ".join(name.replace("\\", "/").split()))
