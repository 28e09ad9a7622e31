"""Reading each output of `ttllcap caption` back, with other people's parsers."""

import csv
import json
import subprocess
from pathlib import Path

from lxml import html

from ttllcap_hf.library.names import find_photos
from ttllcap_hf.library.upgrade import open_history

OUTPUTS = {format: (format, "out") for format in ("text", "jsonl", "csv", "tsv", "coco", "html")}
OUTPUTS |= {format: (format,) for format in ("txt", "xmp", "metadata")}


def accepted_captions(folder):
    photos = find_photos([str(folder)], None)
    history = open_history(photos, None)
    history.identify(photos)
    return {photo.name: mark.caption for photo in photos for mark in history.marks(photo)[::-1] if mark.is_accepted}


def exiftool(path, *arguments):
    return subprocess.run(["exiftool", *arguments, path], capture_output=True, check=True).stdout


def xmp_tags(path):
    found = json.loads(exiftool(path, "-json", "-struct", "-XMP:all", "-warning"))[0]
    return {name: sorted(value, key=str) if "Subject" in name else value for name, value in found.items()}


def write_sidecar(path, description, keywords=()):
    """As its owner's program would."""
    described = [f"-XMP:Description={description}"] if description else []
    exiftool(path, "-overwrite_original", *described, *(f"-XMP:Subject={keyword}" for keyword in keywords))


def figures(path="out"):
    page = html.fromstring(Path(path).read_bytes())
    return {figure.find("a/img").get("alt"): figure.find("figcaption") for figure in page.iter("figure")}


def read_captions(format):
    """By name, from the file `out` or from the JPEGs' folder `photos`."""
    if format == "txt":
        return {f"{path.stem}.jpg": path.read_text("utf-8").removesuffix("\n") for path in Path("photos").glob("*.txt")}
    if format == "xmp":
        rows = json.loads(exiftool("photos", "-json", "-ext", "xmp", "-FileName", "-Description") or "[]")
        return {row["FileName"].removesuffix(".xmp"): row["Description"] for row in rows if "Description" in row}
    if format == "html":
        return {name: caption.findtext("p") for name, caption in figures().items() if caption.find("p") is not None}
    with open("photos/metadata.jsonl" if format == "metadata" else "out", encoding="utf-8", newline="") as file:
        if format == "text":
            return dict(line.removesuffix("\n").split("\t") for line in file)
        if format == "coco":
            return {row["image_id"]: row["caption"] for row in json.load(file)}
        delimiter = {"csv": ",", "tsv": "\t"}.get(format)
        rows = csv.DictReader(file, delimiter=delimiter) if delimiter else map(json.loads, file)
        return {row["file_name"]: row["caption"] for row in rows}
