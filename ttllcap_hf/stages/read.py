"""Reading the words in a picture, and quoting the prominent ones in its caption."""

import os
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import cache
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from joblib import cpu_count

from ..language.ban import ban_of
from ..language.words import UNSPACED, count_words
from ..photos.images import load_image
from ..photos.inputs import TakenImage
from ..records import Caption, Line, Reading
from ..settings import Settings

FINDING_SIDE = 960  # Lines are found in a copy of at most this many pixels each way, and read in one twice as large.
_MOST_THREADS = 4  # Each takes some hundred MB.
# Confidences. Fur and foliage are read as a letter or two, at up to 0.8.
_LEGIBLE, _QUOTABLE = 0.8, 0.95
_NEARLY_LARGEST = 0.8  # Of the blocks with letters of at least this share of the largest, the first is the headline.
_SAME_SIZE, _LINE_SPACING = 0.7, 1.6  # Lines of one block: the ratio of their letters, and their distance in heights.
_SMALLEST = 0.025  # A headline's height, as a share of the shorter side.
_MOST_WORDS = 20
_HAS_WORD = re.compile(rf"[^\W\d_]{{3}}|[{UNSPACED}]{{2}}")
_BEARER = re.compile(r"(?i)\b(?:sign|banner|poster|billboard|label|card|note|plaque|sticker|logo|headline|text)$")
# The decoder can't read, so what it says that something says is a guess.
_GUESS = re.compile(
    r""",? (?:(?:(?:that|which) (?:say|read)s?|saying|reading) ["“][^"”]*["”]|(?:that|which) says? [^.!?]*)"""
)
_STOPS = tuple(".!?…。")


class _Box(NamedTuple):
    line: Line
    x: float  # Of its middle.
    y: float
    width: float
    height: float

    @property
    def letter_size(self) -> float:
        """By area, as a line's height alone depends on whether a letter reaches below the others."""
        return (self.width * self.height / len(self.line.text)) ** 0.5

    def is_in_row_with(self, other: "_Box") -> bool:
        return abs(self.y - other.y) < min(self.height, other.height) / 2

    def goes_on_from(self, other: "_Box") -> bool:
        smaller, larger = sorted((self.letter_size, other.letter_size))
        height, gap = max(self.height, other.height), abs(self.x - other.x) - (self.width + other.width) / 2
        return smaller >= _SAME_SIZE * larger and abs(self.y - other.y) <= _LINE_SPACING * height and gap < height / 2


def read_text(image: Any) -> Reading:
    """`image` is what `load_image` takes, or a TakenImage."""
    photo = image.load(FINDING_SIDE) if isinstance(image, TakenImage) else load_image(image, shortest_side=FINDING_SIDE)
    photo.thumbnail((2 * FINDING_SIDE, 2 * FINDING_SIDE))
    found, boxes = _engine()(photo), []
    for at in range(len(found)):
        corners, line = found.boxes[at], Line(" ".join(found.txts[at].split()), float(found.scores[at]))
        height, width = (float(np.linalg.norm(corners[side] - corners[0])) for side in (3, 1))
        x, y = corners.mean(axis=0).tolist()
        boxes.append(_Box(line, x, y, width, height))
    boxes = _in_reading_order(boxes)
    lines = [box.line for box in boxes if box.line.confidence >= _LEGIBLE]
    return Reading(lines, _headline(boxes, min(photo.size))) if any(line.text[1:] for line in lines) else Reading()


def read_all(images: Sequence[Any]) -> list[Reading]:
    with ThreadPoolExecutor(min(cpu_count(), _MOST_THREADS)) as pool:
        return list(pool.map(read_text, images))


def quote(caption: Caption, reading: Reading, settings: Settings) -> Caption:
    """The stage. A person's caption stays as it was written, and so do tags."""

    def is_allowed(text: str) -> bool:
        return not ban_of(settings.banned).is_in(text) and not 0 < settings.max_words < count_words(text)

    candidates = []
    for each in caption.candidates:
        is_kept = each.is_persons or settings.style == "tags"
        text = each.text if is_kept else quoting(each.text, reading, is_allowed)
        claims = [claim for claim in each.claims if text.startswith(claim.words, claim.start)]
        candidates.append(replace(each, text=text, claims=claims))
    return replace(caption, candidates=candidates, reading=reading)


def quoting(caption_text: str, reading: Reading, is_allowed: Callable[[str], bool] = bool) -> str:
    """The caption with as much of the headline as leaves it allowed. An ellipsis marks a cut."""
    words = reading.headline.replace('"', "'").split()
    start = _GUESS.sub("", caption_text).rstrip(". ")
    if _BEARER.search(start):
        start += " that reads"
    else:
        start += f"{'' if start.endswith(_STOPS) else '.'} The text reads"
    for count in range(min(len(words), _MOST_WORDS) if caption_text else 0, 0, -1):
        quoted = " ".join(words[:count]) + "…" * (count < len(words))
        if is_allowed(text := f'{start} "{quoted}"{"" if quoted.endswith(_STOPS) else "."}'):
            return text
    return caption_text


@cache
def _engine() -> Any:
    """The models are in rapidocr's wheel."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # Or onnxruntime reports to its makers, from its import on.
    from rapidocr import RapidOCR

    return RapidOCR(
        params={
            "Global.log_level": "error",  # It warns of every picture without text.
            "Global.use_cls": False,  # The picture is upright, so no line needs turning over.
            "Global.use_preprocess_img": False,  # It, and the default "min" below, enlarge a narrow picture hugely.
            "Det.limit_type": "max",
            "Det.limit_side_len": FINDING_SIDE,
            "Rec.rec_batch_num": 1,  # A batch is padded to its longest line.
            "EngineConfig.onnxruntime.intra_op_num_threads": 1,  # Pictures are read side by side instead.
        }
    )


def _in_reading_order(boxes: list[_Box]) -> list[_Box]:
    rows: list[list[_Box]] = []
    for box in sorted(boxes, key=lambda box: box.y):
        if rows and box.is_in_row_with(rows[-1][0]):
            rows[-1].append(box)
        else:
            rows.append([box])
    return [box for row in rows for box in sorted(row, key=lambda box: box.x)]


def _headline(boxes: list[_Box], shorter_side: int) -> str:
    """A block is quoted whole or not at all, as "NO PARKING" without its first line says the opposite."""
    blocks: list[list[_Box]] = []
    for box in boxes:
        if block := next((block for block in blocks if any(map(box.goes_on_from, block))), None):
            block.append(box)
        else:
            blocks.append([box])
    sizes: dict[str, float] = {}
    for block in blocks:
        text, confidence = " ".join(box.line.text for box in block), fmean(box.line.confidence for box in block)
        is_large = max(box.height for box in block) >= _SMALLEST * shorter_side
        if is_large and confidence >= _QUOTABLE and _HAS_WORD.search(text):
            sizes[text] = max(sizes.get(text, 0), *(box.letter_size for box in block))
    return next((text for text, size in sizes.items() if size >= _NEARLY_LARGEST * max(sizes.values())), "")
