"""Which files are photos, by their names."""

import os
from functools import cache
from importlib.util import find_spec

from PIL import Image
from pillow_heif import register_heif_opener

# It turns a photo as it decodes it and clears the EXIF tag, so that nothing turns it again.
register_heif_opener()

# Pillow also knows fonts, data files and PostScript.
PHOTO_FORMATS = ("JPEG", "MPO", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "BMP", "GIF", "JPEG2000", "PPM")
# Not .raw, which is more often some other data.
_RAW_SUFFIXES = ".3fr .arw .cr2 .cr3 .crw .dcr .dng .erf .fff .iiq .kdc .mef .mos .mrw .nef .nrw .orf .pef .raf .rw2"
RAW_SUFFIXES = frozenset(f"{_RAW_SUFFIXES} .rwl .sr2 .srf .srw".split())
RAW_EXTRA = '`pip install ".[raw]"` in a clone'


@cache
def _photo_suffixes() -> frozenset[str]:
    return RAW_SUFFIXES | {suffix for suffix, name in Image.registered_extensions().items() if name in PHOTO_FORMATS}


def has_photo_suffix(name: str) -> bool:
    """True of a camera's RAW files too, whether or not they can be read here."""
    return os.path.splitext(name)[1].lower() in _photo_suffixes()


def has_raw_suffix(name: str) -> bool:
    return os.path.splitext(name)[1].lower() in RAW_SUFFIXES


def can_read_raw() -> bool:
    return find_spec("rawpy") is not None
