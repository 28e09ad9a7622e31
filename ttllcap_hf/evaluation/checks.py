"""Faults that readers mind and n-gram metrics miss. Each check gives a flag per caption, and loads no model."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain

from ..corpora.captions import text_key


def _word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


# Without "in" and "an", which German has as often.
_COMMON = _word_set("a the this some one two and of with on at to by near is are its his her their many")
_LEAST_COMMON_SHARE = 0.2  # English captions have a third or more.
_NEVER_LAST = _word_set(
    "a an the its their your my our and or but nor while whilst as because than which whose who that very several"
)
_NEED_AN_OBJECT = _word_set(
    "of with at to from for into onto upon toward towards against among amongst amid atop beside between during "
    "containing including featuring wearing holding carrying has having is are his"
)
# Also adverbs: "a train goes by". The likes of "off", "up" and "outside" nearly always are, so they are not listed.
_MAY_STAND_ALONE = _word_set("on in by near under")
_ADJECTIVES = _word_set(
    "large small big little tall young old wooden metal grassy snowy sandy sunny cloudy busy lush empty open "
    "red yellow blue black white brown gray grey pink purple"
)
_VERBS_BEFORE_A_PLACE = _word_set(
    "sit sits sitting seated stand stands standing lay lays laying lie lies lying parked perched placed resting "
    "riding grazing playing hanging mounted displayed filled topped covered surrounded dressed is are and"
)
_INFLECTION = r"(?:e|s|es|[nptm]?(?:ed|ing))?"
_COMPLETE = re.compile(
    rf"""\b(?:
        # Phrasal verbs and set phrases.
        (?:look|watch|go|turn|switch|cheer|mov|hold){_INFLECTION}\ (?:him\ |her\ |it\ |them\ )?on
      | (?:put{_INFLECTION}\ (?:\w+\ ){{1,3}}|(?:lights?|lamp|tv|television)\ (?:is\ |are\ )?)on
      | (?:head|so|left|still)\ on
      | (?:pass|walk|go|driv|fly|fli|rid|roll|sail|speed|mov|rush|drift|swim|run|stroll|near|clos){_INFLECTION}\ by
      | (?:com|go|pull|roll|plugg|tuck|zoom|mov|look|peek|peer|shin|fenc|blend|dig|pour|join){_INFLECTION}\ in
      | in\ between | of\ his | (?:like|of|to|do|doing)\ that | (?:letter|vitamin|gate|terminal|type)\ a
        # The object came earlier: "a toy to play with", "the food that he is holding", "where the dog is".
      | (?<!next\ )(?:to|can|be|being|been)\ (?:sit|sat|stand|lie|lay|sleep|eat|drink|cook|play|look|star|work|rid
            |driv|writ|choos|car|talk|walk|liv|swim|land|graz|rest|tend|attend|ski|surf|skat){_INFLECTION}
            \ (?:on|in|at|to|from|for|with|under)
      | (?<!as\ )(?<!and\ )(?<!while\ )(?:he|she|it|they)\ (?:s|is|was|are|came|comes)(?:\ \w+){{0,2}}
      | (?:where|what|how|than)\ (?:\w+\ ){{1,5}}(?:is|are)
    )$""",
    re.VERBOSE,
)
_HAVING = _word_set("with has have having had without")


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", text.lower())


def is_english(captions: Iterable[str]) -> bool:
    common = [word in _COMMON for caption in captions for word in _words(caption)]
    return sum(common) >= _LEAST_COMMON_SHARE * len(common)


def is_unfinished(caption: str) -> bool:
    """By its last words, whatever punctuation follows them. An empty caption is unfinished."""
    earlier = _words(caption)
    if not earlier:
        return True
    ending, last = " ".join(earlier[-10:]), earlier.pop()
    previous = earlier[-1] if earlier else ""
    if last in _ADJECTIVES:
        return previous in ("a", "an")
    if last in _MAY_STAND_ALONE and _is_worn_or_held(earlier, last):
        return False
    is_open = last in _NEVER_LAST | _NEED_AN_OBJECT | _MAY_STAND_ALONE or (last, previous[-3:]) == ("next", "ing")
    return is_open and not _COMPLETE.search(ending)


def _is_worn_or_held(earlier: list[str], last: str) -> bool:
    """As in "with its lights on" and "a vase with flowers in", but not "with a dog sitting on"."""
    return last in ("on", "in") and not _HAVING.isdisjoint(earlier[-8:-1]) and earlier[-1] not in _VERBS_BEFORE_A_PLACE


def ends_unfinished(captions: Sequence[str], references: Sequence[Sequence[str]] = ()) -> list[bool] | None:
    """None unless the text is English. The references only help to tell that."""
    return list(map(is_unfinished, captions)) if is_english(chain(captions, *references)) else None


def is_first_of_its_text(captions: Sequence[str]) -> list[bool]:
    """The flags add up to the number of distinct captions."""
    first: dict[str, int] = {}
    return [first.setdefault(text_key(caption), at) == at for at, caption in enumerate(captions)]


def is_copied(captions: Sequence[str], stored: Iterable[str]) -> list[bool]:
    """Reads `stored` once and keeps none of it, as it may hold millions."""
    keys = list(map(text_key, captions))
    found = set(keys).intersection(map(text_key, stored))
    return [key in found for key in keys]
