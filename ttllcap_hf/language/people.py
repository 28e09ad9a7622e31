"""Speaking of people without guessing at their gender, religion or descent."""

import re

from .phrases import phrases_of, renamed, terms_of
from .things import PEOPLE, Thing
from .words import DETERMINERS, LINKS, WORDS, replaced

GENDERS = dict.fromkeys(PEOPLE["men"] + PEOPLE["boys"], "male") | dict.fromkeys(
    PEOPLE["women"] + PEOPLE["girls"], "female"
)
PERSON, CHILD = Thing("person", "person"), Thing("child", "person")
_PRONOUNS = {"his": "their", "him": "them", "himself": "themselves", "herself": "themselves"}
_PRONOUN = re.compile(r"\b(?:his|him|himself|herself|her)\b(?= ?(\w*))")
_IDENTITY = re.compile(rf"(?i)\b(?:{'|'.join(sorted(WORDS['identity'], key=len, reverse=True))}) ")


def without_gender(text: str) -> str:
    """With neutral pronouns, unless it still names a man or a woman."""

    def neutral(pronoun: re.Match[str]) -> str:
        stands_alone = not pronoun[1] or pronoun[1] in LINKS | DETERMINERS
        return _PRONOUNS.get(pronoun[0]) or ("them" if stands_alone else "their")

    return text if any(term.name in GENDERS for term in terms_of(text)) else _PRONOUN.sub(neutral, text)


def without_identity(text: str) -> str:
    """Turns "an Asian woman" into "a woman", and "a monk" into "a person"."""
    for phrase in reversed(phrases_of(text)):
        if phrase.head.thing.general != "person":
            continue
        if phrase.head.thing.name in PEOPLE["faiths"]:
            text = renamed(text, phrase.head, PERSON)
        for found in reversed(list(_IDENTITY.finditer(text, phrase.start, phrase.head.start))):
            text = replaced(text, *found.span(), "")
    return text
