"""Warnings for text that the English defaults would score badly without a sign of it."""

import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable

# The first words of the Unicode names of their letters.
UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")


def warn_about_script(captions: Iterable[str], *, tokenizer: str, meteor: bool) -> None:
    text = "".join(captions)
    if text.isascii():
        return
    letters: Counter[str] = Counter()
    for character, count in Counter(text).items():
        if character.isalpha():
            letters[unicodedata.name(character, "").partition(" ")[0]] += count
    half = letters.total() / 2
    if tokenizer == "ptb" and sum(letters[script] for script in UNSPACED_SCRIPTS) > half:
        warnings.warn(
            "The captions are mostly in a script written without spaces, so whole phrases count as single words; "
            'use the characters tokenizer (--tokenizer characters, or tokenizer="characters").',
            stacklevel=3,
        )
    if meteor and letters["LATIN"] < half:
        warnings.warn(
            "METEOR's stems, synonyms and paraphrases are English, and the captions are in another script; "
            "its score counts exact matches at best.",
            stacklevel=3,
        )
