"""From the flags --format and --output to the place that captions go to."""

import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..support.errors import TTLLCapError
from .base import Format, Output
from .coco import Coco
from .documents import Document, Metadata, Stdout
from .gallery import Gallery
from .origins import Origins
from .sidecars import TextSidecars
from .tables import Csv, DetailedJsonLines, JsonLines, Text

_FORMATS: dict[str, type[Format]] = {"text": Text, "jsonl": JsonLines, "csv": Csv, "coco": Coco, "html": Gallery}
_USUAL_FORMATS = {".csv": "csv", ".json": "coco", ".html": "html", ".htm": "html"}


def choose_output(name: str | None, paths: Sequence[str], file: Path | None, flags: Mapping[str, Any]) -> Output:
    """`flags` are those that decide the captions, and `overwrite`: a stopped run continues only with the same."""
    origins = Origins(flags)
    if flags.get("fast") and flags.get("corrections"):
        raise TTLLCapError("--fast sees photos too roughly to know a corrected one again; drop it, or --corrections.")
    if flags.get("lightroom") and name != "xmp":
        raise TTLLCapError("--lightroom names XMP sidecars; add --format xmp.")
    if flags.get("details") and name not in (None, "jsonl"):
        raise TTLLCapError(f"--details is for --format jsonl, and {name} has no place for them.")
    if name in ("txt", "xmp", "metadata") and file is not None:
        raise TTLLCapError(f"--format {name} writes beside the photos; leave out --output.")
    if name == "txt":
        return TextSidecars(Path(paths[0]), flags, origins)
    if name == "xmp":
        from .xmp_sidecars import XmpSidecars

        return XmpSidecars(Path(paths[0]), flags, origins)
    if name == "metadata":
        if len(paths) > 1 or Path(paths[0]).is_file():
            raise TTLLCapError("--format metadata describes one folder; name that folder alone.")
        return Metadata(Path(paths[0]), flags, origins)
    kind = DetailedJsonLines if flags.get("details") else _FORMATS[name or _default_format(file)]
    return Stdout(kind, origins) if file is None else Document(kind, file, flags, origins)


def _default_format(file: Path | None) -> str:
    suffix = file.suffix.lower() if file else ""
    if suffix in _USUAL_FORMATS:
        warnings.warn(f"{file} gets plain text; you probably want --format {_USUAL_FORMATS[suffix]}.", stacklevel=1)
    return "jsonl" if suffix == ".jsonl" else "text"
