"""Reading each output of `ttllcap caption` back, with other people's parsers."""

import csv
import json
import os
import subprocess
from pathlib import Path

from lxml import html

from ttllcap_hf.library.accepted import standings

OUTPUTS = {format: (format, "out") for format in ("text", "jsonl", "csv", "coco", "html")}
OUTPUTS |= {format: (format,) for format in ("txt", "xmp", "metadata")}


def accepted_captions(folder):
    folder = folder.resolve()
    found = standings(inner for inner, _, _ in os.walk(folder))
    marks = {Path(*photo): standing.mark for photo, standing in found.items() if standing.mark.is_accepted}
    return {path.relative_to(folder).as_posix(): mark.caption for path, mark in marks.items() if folder in path.parents}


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
        return {row["FileName"].removesuffix(".xmp"): row["Description"] for row in rows}
    if format == "html":
        return {name: caption.findtext("p") for name, caption in figures().items() if caption.find("p") is not None}
    with open("photos/metadata.jsonl" if format == "metadata" else "out", encoding="utf-8", newline="") as file:
        if format == "text":
            return dict(line.removesuffix("\n").split("\t") for line in file)
        if format == "coco":
            return {row["image_id"]: row["caption"] for row in json.load(file)}
        rows = csv.DictReader(file) if format == "csv" else map(json.loads, file)
        return {row["file_name"]: row["caption"] for row in rows}
