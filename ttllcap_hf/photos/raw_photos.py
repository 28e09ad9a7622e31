"""A camera's RAW file, through LibRaw."""

from contextlib import suppress
from typing import BinaryIO

from PIL import Image

from ..support.errors import TTLLCapError


def read_raw(path: str, file: BinaryIO, name: str) -> bytes | Image.Image:
    """The JPEG that the camera put in it, to which LibRaw gives the orientation. Without one, it is developed."""
    import rawpy

    try:
        # By its name only the preview is read, but a name that is not valid Unicode can't be given.
        with rawpy.imread(path if path.isprintable() else file) as raw:
            with suppress(rawpy.LibRawNoThumbnailError, rawpy.LibRawUnsupportedThumbnailError):
                preview = raw.extract_thumb()
                if isinstance(preview.data, bytes):  # A bitmap is a mere thumbnail.
                    return preview.data
            return Image.fromarray(raw.postprocess(half_size=True, use_camera_wb=True).squeeze())
    except rawpy.LibRawError as error:
        raise TTLLCapError(f"{name} is damaged, or a RAW file that LibRaw can't read; export it as JPEG.") from error
