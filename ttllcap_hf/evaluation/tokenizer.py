"""Splitting captions into the tokens that the metrics compare, and warning of scripts that would be split badly."""

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from functools import lru_cache

from .treebank import FUSED_WORDS, OTHER_LETTER, PATTERNS

# The COCO evaluation means to drop brackets too, but looks for "-LRB-" in lower-cased text, so they stay.
_BRACKETS = {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}
_RESPELLED = _BRACKETS | {"¢": "cents", "£": "#", "¤": "$", "€": "$", "₠": "$"}
_RESPELLED |= {"¼": "1/4", "½": "1/2", "¾": "3/4", "⅓": "1/3", "⅔": "2/3", "n’t": "n't", "n‘t": "n`t"}
_RESPELLED |= {f"’{clitic}": f"'{clitic}" for clitic in ("s", "m", "d", "re", "ve", "ll")}
_DROPPED = re.compile(r"""[?!,:;"`«»]|''?|\.+|-{1,4}""")
_ENTITIES = {"&amp;": "&", "&quot;": '"', "&apos;": "'", "&nbsp;": " ", "&lt;": "<", "&gt;": ">", "\xad": ""}
_ENTITY = re.compile("|".join(_ENTITIES))
# A token depends on the next word only at a full stop before a number or after a lone letter: "No. 5", "B. The".
_STOP_NEEDS_CONTEXT = re.compile(r"\.(?:\s+\d|(?<![A-Za-z]{2}\.)\s+[A-Z])")
_PLAIN_WORD = re.compile(r"([A-Za-z]+),?")
# The first words of the Unicode names of their letters.
UNSPACED_SCRIPTS = ("CJK", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")


def tokenize(text: str) -> list[str]:
    """Lower-case Penn Treebank tokens without punctuation, as pycocoevalcap's `PTBTokenizer` gives them."""
    if _STOP_NEEDS_CONTEXT.search(text):
        return _scan(" ".join(text.split()))
    tokens: list[str] = []
    for chunk in text.split():
        tokens += _tokenize_chunk(chunk)
    return tokens


def tokenize_characters(text: str) -> list[str]:
    """A token for each letter, combining mark and digit, in lower case: for scripts written without spaces."""
    return [character for character in text.lower() if character.isalnum() or is_letter(character)]


TOKENIZERS: dict[str, Callable[[str], list[str]]] = {"ptb": tokenize, "characters": tokenize_characters}


def is_letter(character: str) -> bool:
    """Combining marks count: they are the vowels of Hindi and Thai. The marks that select an emoji's style do not."""
    category = unicodedata.category(character)
    return (category[0] == "L" or category in ("Mn", "Mc")) and not "\ufe00" <= character <= "\ufe0f"


@lru_cache(maxsize=1 << 16)
def _tokenize_chunk(chunk: str) -> tuple[str, ...]:
    """Captions reuse a few thousand words, so nearly every call is answered from the cache."""
    plain = _PLAIN_WORD.fullmatch(chunk)
    if plain and plain[1].lower() not in FUSED_WORDS:
        return (plain[1].lower(),)
    return tuple(_scan(chunk))


def _scan(text: str) -> list[str]:
    text = _ENTITY.sub(lambda entity: _ENTITIES[entity[0]], text)
    shape = text if text.isascii() else "".join(OTHER_LETTER if c > "z" and is_letter(c) else c for c in text)
    tokens, start = [], 0
    while start < len(text):
        matches = [] if text[start] == " " else [m for pattern in PATTERNS if (m := pattern.match(shape, start))]
        if not matches:
            start += 1
            continue
        longest = max(matches, key=re.Match.end)
        end = longest.end(longest.lastindex or 0)
        token = text[start:end].lower()
        if not _DROPPED.fullmatch(token):
            tokens.append(_RESPELLED.get(token) or token.replace("(", "-lrb-").replace(")", "-rrb-"))
        start = end
    return tokens


def _letters_by_script(captions: Iterable[str]) -> Counter[str]:
    letters: Counter[str] = Counter()
    text = "".join(captions)
    for character, count in () if text.isascii() else Counter(text).items():
        if character.isalpha():
            letters[unicodedata.name(character, "").partition(" ")[0]] += count
    return letters


def is_unspaced(captions: Iterable[str]) -> bool:
    letters = _letters_by_script(captions)
    return sum(letters[script] for script in UNSPACED_SCRIPTS) > letters.total() / 2


def warn_about_script(captions: Iterable[str], *, tokenizer: str, meteor: bool) -> None:
    captions = list(captions)
    if tokenizer == "ptb" and is_unspaced(captions):
        warnings.warn(
            "The captions are mostly in a script written without spaces, so whole phrases count as single words; "
            "use the characters tokenizer (`ttllcap evaluate --tokenizer characters`, or in training the setting "
            "validation_tokenizer).",
            stacklevel=3,
        )
    if meteor and (letters := _letters_by_script(captions))["LATIN"] < letters.total() / 2:
        warnings.warn(
            "METEOR's stems, synonyms and paraphrases are English, and the captions are in another script; "
            "its score counts exact matches at best.",
            stacklevel=3,
        )
