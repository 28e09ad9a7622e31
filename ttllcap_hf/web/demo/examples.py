"""Pictures to start from. They are drawn here, so that the package ships nobody's photo."""

import math
from collections.abc import Sequence
from functools import cache

from PIL import Image, ImageDraw, ImageOps

_WIDTH, _HEIGHT = 480, 360
_SCALE = 3  # Pillow's shapes have jagged edges, so they are drawn large and scaled down.


class _Canvas:
    def __init__(self, sky: str, horizon: str) -> None:
        shades = Image.linear_gradient("L").resize((_WIDTH * _SCALE, _HEIGHT * _SCALE))
        self.image = ImageOps.colorize(shades, sky, horizon, whitepoint=180)
        self._pen = ImageDraw.Draw(self.image)

    def polygon(self, colour: str, *corners: Sequence[float]) -> None:
        self._pen.polygon([(x * _SCALE, y * _SCALE) for x, y in corners], colour)

    def box(self, colour: str, left: float, top: float, right: float, bottom: float) -> None:
        self.polygon(colour, (left, top), (right, top), (right, bottom), (left, bottom))

    def oval(self, colour: str, *bounds: float) -> None:
        self._pen.ellipse([edge * _SCALE for edge in bounds], colour)

    def cloud(self, x: float, y: float) -> None:
        for left, top, right, bottom in ((0, 16, 96, 40), (14, 6, 52, 36), (36, 0, 78, 36)):
            self.oval("white", x + left, y + top, x + right, y + bottom)


def _balloon() -> _Canvas:
    canvas = _Canvas("#3f93e0", "#d5edff")
    canvas.cloud(36, 60)
    canvas.cloud(352, 130)
    canvas.oval("#7cbf62", -140, 295, 300, 500)
    canvas.oval("#58a34c", 170, 305, 640, 520)
    for side in (-1, 1):
        canvas.polygon("#4a3524", *((240 + side * x, y) for x, y in ((20, 220), (18, 220), (12, 254), (14, 254))))
    canvas.box("#96622f", 223, 250, 257, 276)
    dome = [(88 * math.sin(angle), 108 - 86 * math.cos(angle)) for angle in map(math.radians, range(0, 131, 5))]
    outline = [*dome, (21, 224)]
    for colour, share in (("#e23d34", 1), ("#ffc933", 0.8), ("#2667c9", 0.52), ("#e23d34", 0.18)):
        right, left = ([(240 + side * share * x, y) for x, y in outline] for side in (1, -1))
        canvas.polygon(colour, *right, *reversed(left))
    return canvas


def _snowman() -> _Canvas:
    canvas = _Canvas("#6aa9e0", "#dcefff")
    canvas.oval("#eef4fa", -200, 260, 680, 520)
    for left, top, right, bottom in ((170, 195, 310, 325), (190, 125, 290, 220), (205, 66, 275, 136)):
        canvas.oval("#b9cde0", left - 1, top, right + 4, bottom + 2)
        canvas.oval("white", left, top, right, bottom)
    for hat in ((202, 70, 278, 77), (217, 30, 263, 70)):
        canvas.box("#222222", *hat)
    for scarf in ((208, 127, 272, 140), (254, 135, 268, 180)):
        canvas.box("#d5342c", *scarf)
    for x, y in ((227, 92), (251, 92), (240, 160), (240, 182), (240, 235)):
        canvas.oval("#222222", x - 4, y - 4, x + 4, y + 4)
    canvas.polygon("#f58220", (239, 100), (272, 108), (239, 111))
    for side in (-1, 1):
        canvas.polygon("#53351d", *((240 + side * x, y) for x, y in ((46, 162), (110, 125), (112, 129), (47, 168))))
    return canvas


def _apple() -> _Canvas:
    canvas = _Canvas("#f4efe4", "#e8dfcc")
    canvas.box("#a9713f", 0, 250, _WIDTH, _HEIGHT)
    canvas.oval("#875730", 165, 285, 335, 318)
    canvas.polygon("#53351d", (237, 140), (245, 140), (254, 92), (246, 90))
    for left in (148, 210):
        canvas.oval("#cf2a25", left, 125, left + 122, 305)
    canvas.oval("#ec7a6c", 170, 160, 192, 205)
    walk = range(-20, 20)  # In along the leaf's upper edge, and out along its lower one.
    canvas.polygon("#3f9a3c", *((250 + 3 * abs(t), 115 - 1.2 * abs(t) + 14 * math.sin(math.pi * t / 20)) for t in walk))
    return canvas


@cache
def examples() -> dict[str, Image.Image]:
    drawings = {"balloon": _balloon, "snowman": _snowman, "apple": _apple}
    return {name: draw().image.reduce(_SCALE) for name, draw in drawings.items()}
