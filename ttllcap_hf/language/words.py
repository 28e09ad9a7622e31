"""The singular and the plural of any English word, guessed generously: a form that is no word does no harm."""

import re
import unicodedata

UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"  # Thai, Lao, kana and Han, where each character counts as a word.
# Hyphens and apostrophes part words, so "man" is found in "man's". Accents and Indic vowels do not.
LETTER = re.compile(rf"[^\W_{UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0966-\u0dff]")
WORD = re.compile(rf"[{UNSPACED}]|(?:{LETTER.pattern})+")

# These also end longer words, as in "firemen" and "grandchildren".
_ENDINGS = {
    "man": "men", "person": "people", "child": "children", "foot": "feet", "tooth": "teeth", "goose": "geese",
    "mouse": "mice", "knife": "knives", "wife": "wives", "lf": "lves", "leaf": "leaves", "loaf": "loaves",
    "scarf": "scarves", "hoof": "hooves", "thief": "thieves", "dwarf": "dwarves", "wharf": "wharves", "eau": "eaux",
}  # fmt: skip
_WORDS = {
    "ox": "oxen", "die": "dice", "louse": "lice", "life": "lives", "cactus": "cacti", "fungus": "fungi",
    "octopus": "octopi", "hippopotamus": "hippopotami", "antenna": "antennae", "larva": "larvae", "alga": "algae",
    "bacterium": "bacteria", "aquarium": "aquaria", "stadium": "stadia", "oasis": "oases", "axis": "axes",
    "index": "indices", "matrix": "matrices", "quiz": "quizzes", "penny": "pence",
}  # fmt: skip
_NO_PLURALS = {"as", "is", "us", "his", "its", "has", "was", "yes", "this", "does", "news", "gas", "bus", "lens"}
_TAKES_ES = re.compile(r"(?:[sxzo]|[cs]h)$")


def _plurals(word: str) -> set[str]:
    found = {word.removesuffix(one) + many for one, many in _ENDINGS.items() if word.endswith(one)}
    found |= {_WORDS.get(word, word + "s"), word + "s", re.sub(r"(?<=[^aeiou])y$", "ie", word) + "s"}
    return (found | ({word + "es"} if _TAKES_ES.search(word) else set())) - _NO_PLURALS


def in_any_number(word: str) -> set[str]:
    """Of a word in lower case, which may itself be a plural."""
    guesses = {word[:-1], word[:-2], word[:-3] + "y", *(one for one, many in _WORDS.items() if many == word)}
    guesses |= {word.removesuffix(many) + one for one, many in _ENDINGS.items() if word.endswith(many)}
    singulars = {guess for guess in guesses if len(guess) > 1 and word in _plurals(guess)} | {word}
    return singulars.union(*map(_plurals, singulars))


def words_of(text: str) -> list[str]:
    return WORD.findall(unicodedata.normalize("NFKC", text).casefold())
