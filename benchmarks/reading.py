"""How often --read_text quotes a graphic's headline, and which photos gain a quotation.

python benchmarks/reading.py --photos flickr8k/test --count 130 --keep /tmp/graphics
"""

import argparse
import random
from collections.abc import Iterator, Sequence
from pathlib import Path

import matplotlib
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from ttllcap_hf.photos.search import find_images
from ttllcap_hf.stages.read import read_text

FONTS = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
FACES = [
    "DejaVuSans-Bold", "DejaVuSans", "DejaVuSerif-Bold", "DejaVuSerif-Italic", "DejaVuSansMono", "STIXGeneral",
    "STIXGeneralBolIta", "cmss10",
]  # fmt: skip
COLOURS = [("white", "black"), ("#14213d", "#fca311"), ("#c1121f", "white"), ("#e9f5db", "#386641"), ("#222", "#9ef")]
HEADLINES = [
    "GRAND OPENING", "Jazz in the Park", "Quarterly Results 2031", "NO PARKING", "Fresh bread daily", "We are hiring!",
    "Lost cat: Milo", "Save 25% today", "How bees find flowers", "ROAD CLOSED AHEAD", "Happy Birthday, Anna",
    "The Silent Harbour", "Welcome to Leeds", "Ten tips for sleep", "Page not found", "FARMERS MARKET", "Book club",
]  # fmt: skip
SMALL_PRINT = [
    "Doors open at seven", "Ask at the front desk", "Free entry for children", "Every Saturday in June",
    "Terms and conditions apply", "Bring a friend along", "More on the next page",
]  # fmt: skip
# A size; the headline's middle, height and number of lines; and the small print's middles and height, as shares.
LAYOUTS = {
    "banner": ((1200, 400), (0.5, 0.4), 0.25, 1, [(0.5, 0.8)], 0.08),
    "strip": ((728, 90), (0.5, 0.5), 0.5, 1, [], 0),
    "poster": ((2480, 3508), (0.5, 0.3), 0.09, 2, [(0.5, 0.08), (0.5, 0.7), (0.5, 0.75)], 0.025),
    "slide": ((1920, 1080), (0.5, 0.12), 0.07, 1, [(0.4, 0.35), (0.4, 0.47), (0.4, 0.59), (0.4, 0.71)], 0.04),
    "thumbnail": ((320, 180), (0.5, 0.5), 0.2, 2, [], 0),
    "phone": ((1080, 2340), (0.5, 0.4), 0.03, 1, [(0.3, 0.03), (0.5, 0.46), (0.5, 0.9)], 0.016),
    "page": ((1240, 1754), (0.5, 0.08), 0.028, 1, [(0.5, 0.15 + 0.025 * row) for row in range(7)], 0.014),
    "card": ((800, 800), (0.5, 0.65), 0.11, 2, [(0.5, 0.1)], 0.04),
    "tilted sign": ((1024, 768), (0.5, 0.45), 0.12, 2, [(0.5, 0.75)], 0.045),
    "blurred sign": ((640, 480), (0.5, 0.4), 0.12, 1, [(0.5, 0.65)], 0.05),
}


def graphics(count: int, seed: int) -> Iterator[tuple[str, Image.Image, str]]:
    """Each one's layout, picture and headline."""
    chance = random.Random(seed)
    for number in range(count):
        name = list(LAYOUTS)[number % len(LAYOUTS)]
        (width, height), (x, y), size, lines, small_print, small_size = LAYOUTS[name]
        headline, (ground, ink) = chance.choice(HEADLINES), chance.choice(COLOURS)
        face, small_face = (FONTS / f"{each}.ttf" for each in chance.sample(FACES, 2))
        image = Image.new("RGB", (width, height), ground)
        draw, text = ImageDraw.Draw(image), "\n".join(headline.rsplit(" ", lines - 1))
        font = ImageFont.truetype(face, size * height)
        while draw.textbbox((0, 0), text, font)[2] > 0.9 * width:
            font = ImageFont.truetype(face, font.size * 0.95)
        draw.text((x * width, y * height), text, ink, font, anchor="mm", align="center")
        for (x, y), line in zip(small_print, chance.sample(SMALL_PRINT, len(small_print)), strict=True):
            draw.text((x * width, y * height), line, ink, ImageFont.truetype(small_face, small_size * height), "mm")
        if name == "tilted sign":
            image = image.rotate(chance.uniform(-12, 12), Image.Resampling.BICUBIC, expand=True, fillcolor="grey")
        yield name, image.filter(ImageFilter.GaussianBlur(1.5)) if name == "blurred sign" else image, headline


def main(argv: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphics", type=int, default=30, help="How many to draw.")
    parser.add_argument("--seed", type=int, default=0, help="The rules were tuned on 1.")
    parser.add_argument("--keep", type=Path, help="A folder to save them in.")
    parser.add_argument("--photos", nargs="*", default=[], help="Folders, whose photos are listed if they have text.")
    parser.add_argument("--count", type=int, default=100, help="How many of each folder's photos to read.")
    args = parser.parse_args(argv)
    exact = 0
    for number, (name, image, headline) in enumerate(graphics(args.graphics, args.seed)):
        if args.keep:
            args.keep.mkdir(parents=True, exist_ok=True)
            image.save(args.keep / f"{number:02} {name}.png")
        if (quoted := read_text(image).headline) == headline:
            exact += 1
        else:
            print(f"{name}: {headline!r} was read as {quoted!r}")
    print(f"{exact} of {args.graphics} headlines are exact")
    for folder in args.photos:
        readings = {path: read_text(path) for path, _ in list(find_images([folder]))[: args.count]}
        for number, (path, reading) in enumerate(readings.items()):
            if reading.lines:
                print(number, Path(path).name, repr(reading.headline), [line.text for line in reading.lines])
        print(
            f"{sum(bool(each.headline) for each in readings.values())} of {len(readings)} in {folder} gain a quotation"
        )


if __name__ == "__main__":
    main()
