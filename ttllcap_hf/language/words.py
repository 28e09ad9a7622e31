"""Words in any script, and English plurals, articles and ways of joining. The lists are in english.toml."""

import re
import tomllib
import unicodedata
from pathlib import Path

_LISTS = tomllib.loads(Path(__file__).with_name("english.toml").read_text(encoding="utf-8"))

UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, kana and Han, where each character counts as a word.
# Hyphens and apostrophes part words, so "man" is found in "man's". Accents and Indic vowels do not.
LETTER = re.compile(rf"[^\W_{UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0966-\u0dff]")
WORD = re.compile(rf"[{UNSPACED}]|(?:{LETTER.pattern})+")
# As a word processor counts them: "black-and-white" is one.
COUNTED_WORD = re.compile(rf"[{UNSPACED}]|[^\W{UNSPACED}][^\s{UNSPACED}]*")
_ARTICLE_AT_END = re.compile(r"\b(an?) $", re.IGNORECASE)
# By the first sound: a vowel that is not said "you" or "one", a silent h, or a letter that is spelled out.
_TAKES_AN = re.compile(
    r"(?i:(?!uni(?!n)|u[lr]y|us[be]|u[ka-]|ut[ei]|ur[iao]|eu|ew|one)[aeiou]|hour|heir)|(?!RAM|SIM|MIDI)[FHLMNRSX][A-Z-]"
)
# Any other first word may be a name, and keeps its capital.
_OPENER = re.compile(
    r"(?:An?|The|This|There|Some|Several|Many|One|Two|Three|Four|Five|Six|People|Men|Women|Children|Close)\b(?![.&])"
)
_LEADS_ON = re.compile(r"(?i)\b(?:of|with|showing|shows|depicting|depicts|featuring|is)$")
_STOPS = tuple(".!?。।")


def lists(section: str) -> dict[str, list[str]]:
    return {name: [entry.strip() for entry in text.split(",")] for name, text in _LISTS[section].items()}


WORDS = {name: frozenset(entries) for name, entries in lists("words").items()}
_PLURALS = lists("plurals")
DETERMINERS = WORDS["determiners"] | WORDS["singular_determiners"]
LINKS = WORDS["prepositions"] | WORDS["other_links"]
LOOKS = WORDS["colours"] | WORDS["adjectives"]
_ENDINGS = dict(sorted(map(str.split, _PLURALS["endings"]), key=lambda pair: -len(pair[0])))
_IRREGULAR = dict(map(str.split, _PLURALS["words"]))


def words_of(text: str) -> list[str]:
    return WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def count_words(text: str) -> int:
    return len(COUNTED_WORD.findall(text))


def plural_of(name: str) -> str:
    """Of a noun, or of a name such as "snow goose" or "bird of prey"."""
    head, of, rest = name.partition(" of ")
    start, space, word = head.rpartition(" ")
    if ending := next(filter(word.endswith, _ENDINGS), None):
        word = word.removesuffix(ending) + _ENDINGS[ending]
    else:
        word = _IRREGULAR.get(word) or _with_s(word)
    return start + space + word + of + rest


def _with_s(word: str) -> str:
    return word + "es" if re.search("(?:[sxz]|[cs]h)$", word) else re.sub("(?<=[^aeiou])y$", "ie", word) + "s"


def singular_of(word: str) -> str:
    """Of a word in lower case. Only the regular plurals of unknown words come here, so it may cut roughly."""
    if word in _PLURALS["none"] or not word.endswith("s") or word[-2:-1] in "isu'’":
        return word
    return (
        re.sub("ies$", "y", word) if word.endswith("ies") else re.sub("(?<=[cs]h)es$|(?<=ss)es$|(?<=x)es$|s$", "", word)
    )


def in_any_number(word: str) -> set[str]:
    """The singulars and plurals that a word in lower case may have. A form that is no word does no harm."""

    def plurals(one: str) -> set[str]:
        return {plural_of(one), _with_s(one), one + "s", re.sub("o$", "oe", one) + "s"} - set(_PLURALS["none"])

    guesses = {word[:-1], word[:-2], word[:-3] + "y", *(one for one, many in _IRREGULAR.items() if many == word)}
    guesses |= {word.removesuffix(many) + one for one, many in _ENDINGS.items() if word.endswith(many)}
    singulars = {guess for guess in guesses if len(guess) > 1 and word in plurals(guess)} | {word}
    return singulars.union(*map(plurals, singulars))


def with_article(name: str) -> str:
    return f"{'an' if _TAKES_AN.match(name) else 'a'} {name}"


def replaced(text: str, start: int, end: int, words: str) -> str:
    """With `words` in that place, and an "a" or "an" before them made to suit."""
    before, after = text[:start], (words + text[end:]).lstrip(" ")
    if article := _ARTICLE_AT_END.search(before):
        before, after = before[: article.start()], with_article(after)
    return capitalized(before + after) if text[:1].isupper() else before + after


def capitalized(text: str) -> str:
    return text[:1].upper() + text[1:]


def listed(parts: list[str]) -> str:
    """As in "a cup, a plate and a fork"."""
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def without(text: str, start: int, end: int) -> str:
    """Less those words, what joins them to another adjective, and what leans on them, as "haired" on "red"."""
    end += len(re.findall(r"^(?:['’]s\b|(?:-\w+)+| (?:haired|eyed|skinned|colou?red|shaped)\b)?", text[end:])[0])
    if number := re.search(r"(?<=\b[Aa] )(?:two|three|four) $", text[:start]):  # "A two lane road".
        start = number.start()
    joined = re.search(r"(\w+)(,? and|,) $", text[:start])
    # The "and" goes in "red and white" and "a ham and cheese sandwich", but stays in "a sink and blue tiles".
    are_nouns = joined and joined[2] == " and" and joined[1][-1] != "s" and text[start:end].lower() not in LOOKS
    if joined and (joined[1].lower() in LOOKS or are_nouns or not text[end:].strip(". ")):
        return text[: joined.start(2)] + text[end:]
    end += len(re.findall(r"^(?:,? and(?= )|,)?\s*", text[end:])[0])
    if WORD.match(text, end):
        return replaced(text, start, end, "")
    result = (text[:start].rstrip("- ") + text[end:]).lstrip(",;: ")
    return capitalized(result) if text[0].isupper() else result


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


def split_affixes(text: str, prefix: str, suffix: str) -> tuple[str, str, str]:
    """The prefix, the words and the suffix of a text that may hold either already, with the signs that join them."""
    start, end = 0, len(text)
    if prefix.strip() and has_prefix(text, prefix):
        start = len(text) - len(text[len(prefix.strip()) :].lstrip(", "))
    if suffix.strip() and has_suffix(text[start:], suffix):
        end = max(start, len(text.removesuffix(suffix.strip()).rstrip(", ")))
    return text[:start], text[start:end], text[end:]


def _is_separator(sign: str) -> bool:
    """Brackets and quotation marks are none, as they are a part of trigger words such as "[V]"."""
    return sign in ",;:|，、" or sign in _STOPS or unicodedata.category(sign) == "Pd"
