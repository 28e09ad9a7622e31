"""Giving a caption the shape that the user asked for. This works on any text, whether a decoder wrote it or not."""

import re
import unicodedata
from typing import NamedTuple

from ..naming.ban import ban_of
from ..retrieval.wording import Wording
from .settings import SelectionSettings
from .word_limits import count_words, in_words

# Any other first word may be a name, and keeps its capital.
_OPENER = re.compile(
    r"(?:An?|The|This|There|Some|Several|Many|One|Two|Three|Four|Five|Six|People|Men|Women|Children|Close)\b(?![.&])"
)
_LEADS_ON = re.compile(r"(?i)\b(?:of|with|showing|shows|depicting|depicts|featuring|is)$")
_STOPS = tuple(".!?。।")


class Fitted(NamedTuple):
    text: str
    is_flawed: bool  # It is too short, or may no longer be a good sentence, so any other candidate is better.


def fitted(text: str, settings: SelectionSettings, wording: Wording) -> Fitted:
    """Without the words of `ban`, and within `max_words`."""
    ban, is_sound = ban_of(settings.banned), True
    if ban.is_in(text):
        text = ban.reworded(text)
    if span := next(ban.spans(text), None):
        start, is_whole = in_words(text, max(count_words(text[: span[0]]), 1), wording)
        is_sound = is_whole and not ban.is_in(start)
        text = start if is_sound else ban.struck_out(text)
    if settings.limits_words:
        text, is_whole = in_words(text, settings.max_words or len(text), wording)
        is_sound &= is_whole and count_words(text) >= settings.min_words
        if ban.is_in(text):  # Leaving words out has brought a phrase together.
            text, is_sound = ban.struck_out(text), False
    return Fitted(text, not is_sound)


def with_affixes(text: str, settings: SelectionSettings) -> str:
    """With `prefix` and `suffix`. A comma joins them, unless they or the caption bring a sign of their own."""
    if not text:
        return text
    if prefix := settings.prefix.strip():
        if _OPENER.match(text) and not prefix.endswith(_STOPS):
            text = text[0].lower() + text[1:]
        is_joined = settings.prefix[-1].isspace() or _is_separator(prefix[-1]) or _LEADS_ON.search(prefix)
        text = f"{prefix}{' ' if is_joined else ', '}{text}"
    if suffix := settings.suffix.strip():
        if suffix[0] in ",;:，、" or suffix.startswith(_STOPS):
            return text.rstrip(".。। ") + suffix
        return f"{text}{' ' if text.endswith(_STOPS) or suffix[0] in '-–—|(' else ', '}{suffix}"
    return text


def _is_separator(sign: str) -> bool:
    """Brackets and quotation marks are none, as they are a part of trigger words such as "[V]"."""
    return sign in ",;:|，、" or sign in _STOPS or unicodedata.category(sign) == "Pd"
