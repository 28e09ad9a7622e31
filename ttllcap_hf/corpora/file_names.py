"""Telling a photo's file name or URL from a caption."""

import re

# More than are decoded, since a table of captions may name any photo. Flickr8k has a name that ends in ".jpg.1".
EXTENSION = (
    r"\.(?:jpe?g|jpe|jfif|mpo|a?png|webp|avifs?|hei[cf]s?|hif|tiff?|bmp|dib|gif|jp[2cfx]|j2[ck]|p[bgpnf]m"
    r"|jxl|svg|psd"
    r"|3fr|arw|cr[23w]|dcr|dng|erf|fff|iiq|kdc|mef|mos|mrw|nef|nrw|orf|pef|raf|rw[2l]|sr[2fw])(?:\.\d)?"
)
_FILE_NAME = re.compile(rf"(?:https?|s3|gs)://\S++|[^\t\n]*{EXTENSION}", re.IGNORECASE)


def is_file_name(text: object) -> bool:
    return isinstance(text, str) and bool(_FILE_NAME.fullmatch(text))


def is_surely_file_name(text: object) -> bool:
    """Where nothing else speaks for a name, since a caption may end in one."""
    return is_file_name(text) and " " not in str(text)
