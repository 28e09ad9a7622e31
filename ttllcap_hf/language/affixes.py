"""Joining a prefix and a suffix to a caption as a person would."""

import re
import unicodedata

# Any other first word may be a name, and keeps its capital.
_OPENER = re.compile(
    r"(?:An?|The|This|There|Some|Several|Many|One|Two|Three|Four|Five|Six|People|Men|Women|Children|Close)\b(?![.&])"
)
_LEADS_ON = re.compile(r"(?i)\b(?:of|with|showing|shows|depicting|depicts|featuring|is)$")
_STOPS = tuple(".!?。।")


def with_prefix(text: str, prefix: str) -> str:
    """A comma joins them, unless the prefix ends with a space, a sign or a word that leads on."""
    if not (text and (words := prefix.strip())):
        return text
    if _OPENER.match(text) and not words.endswith(_STOPS):
        text = text[0].lower() + text[1:]
    is_joined = prefix[-1].isspace() or _is_separator(words[-1]) or _LEADS_ON.search(words)
    return f"{words}{' ' if is_joined else ', '}{text}"


def with_suffix(text: str, suffix: str) -> str:
    """A comma joins them, unless either brings a sign of its own."""
    if not (text and (suffix := suffix.strip())):
        return text
    if suffix[0] in ",;:，、" or suffix.startswith(_STOPS):
        return text.rstrip(".。। ") + suffix
    return f"{text}{' ' if text.endswith(_STOPS) or suffix[0] in '-–—|(' else ', '}{suffix}"


def has_prefix(text: str, prefix: str) -> bool:
    return re.match(rf"(?i){re.escape(prefix.strip())}[,\s]", text) is not None


def has_suffix(text: str, suffix: str) -> bool:
    return re.search(rf"(?:(?<!\w)|(?!\w)){re.escape(suffix.strip())}$", text) is not None


def _is_separator(sign: str) -> bool:
    """Brackets and quotation marks are none, as they are a part of trigger words such as "[V]"."""
    return sign in ",;:|，、" or sign in _STOPS or unicodedata.category(sign) == "Pd"
