"""COCO's results format: a JSON list of image ids and captions."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from ..corpora.json_files import parse_json
from ..corpora.lines import read_lines
from ..corpora.records import to_name
from ..support.errors import FileError, some
from .base import Captioned, Format, Photo
from .names import coco_id
from .origins import Origins


class Coco(Format):
    name = "coco"
    opening, closing = "[", "\n]\n"

    def __init__(self, photos: Sequence[Photo], folder: Path, origins: Origins | None = None) -> None:
        super().__init__(photos, folder, origins)
        self.separator = ""
        self.names_by_id: dict[str, list[str]] = defaultdict(list)
        for photo in photos:
            if (number := coco_id(photo.name)) is not None:
                self.names_by_id[str(number)].append(photo.name)

    def rows(self, captioned: Iterable[Captioned]) -> Iterator[str]:
        for photo, caption in captioned:
            number = coco_id(photo.name)
            image_id = number if len(self.names_by_id.get(str(number), ())) == 1 else photo.name
            # Escaped to ASCII, since pycocotools reads it in the system's encoding.
            yield f"{self.separator}\n{json.dumps({'image_id': image_id, 'caption': caption})}"
            self.separator = ","

    def read_names(self, path: Path) -> Iterator[str]:
        rows = parse_json(path, read_lines(path))
        if not isinstance(rows, list) or not all(
            isinstance(row, dict) and {"image_id", "caption"} <= row.keys() for row in rows
        ):
            raise FileError(path, "is not a list of objects with 'image_id' and 'caption'")
        self.separator = "," if rows else ""
        ids = {to_name(row["image_id"]) or "" for row in rows}
        for image_id in ids:
            names = [name for name in self.names_by_id.get(image_id, ()) if name not in ids]
            if len(names) > 1:
                raise FileError(
                    path, f"has the id {image_id}, which now fits {some(names)}: put one of these names in its place"
                )
            yield names[0] if names else image_id

    def reopen(self, path: Path, draft: Path) -> None:
        draft.write_bytes(path.read_bytes().rpartition(b"]")[0].rstrip())
