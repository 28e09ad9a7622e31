"""The page's templates, in which all text is escaped."""

import base64
import io
from typing import Any

from jinja2 import Environment, PackageLoader
from PIL import Image, ImageOps

_PREVIEW_SIDE = 1024


def data_url(image: Image.Image) -> str:
    """Browsers can't show HEIC, TIFF or RAW files, so a preview is a JPEG."""
    if max(image.size) > _PREVIEW_SIDE:
        image = ImageOps.contain(image, (_PREVIEW_SIDE, _PREVIEW_SIDE))
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=88)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"


_TEMPLATES = Environment(loader=PackageLoader("ttllcap_hf.web.demo", "."), autoescape=True)


def render(name: str, /, **values: Any) -> str:
    return _TEMPLATES.get_template(f"{name}.jinja").render(values)
