"""The annotation files of COCO, NoCaps and the Karpathy splits."""

from collections.abc import Iterator
from typing import Any

from ..support.errors import TTLLCapError
from .columns import Row, name_key
from .records import Record, to_captions, to_id, to_name


def _objects(path: object, kind: str, items: list[Any]) -> Iterator[Row]:
    for number, item in enumerate(items, 1):
        place = f"{path}, {kind} {number}"
        if not isinstance(item, dict):
            raise TTLLCapError(f"{place} is not an object; write the file in COCO's format, or as JSON Lines.")
        yield place, {name_key(name): value for name, value in item.items()}


def annotation_records(path: object, images: list[Any], annotations: list[Any]) -> Iterator[Record]:
    """Karpathy's images hold their sentences. COCO's hold none, and its annotations point to them by id."""
    splits = {}
    for place, image in _objects(path, "image", images):
        record = Record(
            place,
            to_captions(image.get("sentences", image.get("captions", image.get("caption"))), place),
            to_id(image.get("cocoid", image.get("id"))),
            to_name(image.get("filename")),
            subfolder=to_name(image.get("filepath")),
            domain=to_name(image.get("domain")),
            split=(to_name(image["split"]) or "") if "split" in image else None,
            is_list=True,
        )
        splits[str(record.image)] = record.split
        yield record
    for place, annotation in _objects(path, "annotation", annotations):
        image_id = to_id(annotation.get("imageid"))
        if image_id is None or "caption" not in annotation:
            raise TTLLCapError(f"{place} lacks 'image_id' or 'caption'; use a file of caption annotations.")
        yield Record(place, to_captions(annotation["caption"], place), image_id, split=splits.get(str(image_id)))
