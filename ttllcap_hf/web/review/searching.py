"""Finding words in captions, to filter by or to replace. What a person types is text, and never a pattern."""

import re
from collections.abc import Callable
from typing import NamedTuple

from ...support.errors import TTLLCapError

# Chinese, Japanese and Thai put no spaces between words, so their letters make no word longer.
_LETTER = r"[^\W_\u0e00-\u0e7f\u3040-\u9fff]"


def word_filter(typed: str) -> Callable[[str], bool]:
    """Passes a text in which each typed word begins a word."""
    patterns = [re.compile(rf"(?<!{_LETTER}){re.escape(word)}", re.IGNORECASE) for word in typed.split()]
    return lambda text: all(pattern.search(text) for pattern in patterns)


class Replacement(NamedTuple):
    find: str
    new: str
    whole_words: bool
    match_case: bool

    def function(self) -> Callable[[str], str]:
        if not self.find:
            raise TTLLCapError("Type the words to find.")
        starts, ends = (self.whole_words and re.match(_LETTER, self.find[at]) for at in (0, -1))
        source = f"{f'(?<!{_LETTER})' if starts else ''}{re.escape(self.find)}{f'(?!{_LETTER})' if ends else ''}"
        if not self.new.strip() and starts and ends:  # A word that goes takes one of its spaces along.
            source = f" {source}|{source} ?"
        pattern = re.compile(source, 0 if self.match_case else re.IGNORECASE)
        return lambda caption: pattern.sub(self._instead, caption)

    def _instead(self, match: re.Match[str]) -> str:
        """A sentence keeps its capital."""
        is_capitalised = match.start() == 0 and match[0][0].isupper() and self.find[0].islower()
        return self.new[:1].upper() + self.new[1:] if is_capitalised else self.new
