"""Fitting a caption into fewer tokens without leaving it cut off."""

import re

from ..retrieval.wording import Wording

OFTEN_LAST = 0.04


def within_tokens(texts: list[str], limit: int, wording: Wording) -> list[str]:
    """Those that are too long are shortened."""
    lengths = dict(zip(texts, map(len, wording.as_written(texts)), strict=True))
    short = {text: shortened(text, limit, wording) for text, length in lengths.items() if length > limit}
    for text, tokens in zip(short, wording.as_written(list(short.values())), strict=True):
        short[text] = wording.tokenizer.decode(tokens[:limit]).strip()  # Even its first word may be too long.
    return [short.get(text, text) for text in texts]


def shortened(text: str, limit: int, wording: Wording) -> str:
    """Its longest beginning that fits and reads as whole, by where the store's captions end and where they go on."""
    if len(wording.as_written([text])[0]) <= limit:
        return text
    stop, spaces = "." if text.endswith(".") else "", [space.start() for space in re.finditer(" ", text)]
    if not spaces:  # A script without spaces.
        return wording.tokenizer.decode(wording.as_written([text])[0][:limit]).strip().rstrip("\ufffd")
    starts = [text[:at].rstrip(",;:. ") for at in (*spaces, len(text))]
    rests = wording.as_words([text[at:] for at in (*spaces, len(text))])
    articles = wording.as_words(["a", "an", "the"])
    merits = {starts[0]: (False, 0.0)}
    cuts = zip(starts, wording.as_written(starts), wording.as_words(starts), rests, strict=True)
    for start, written, words, rest in cuts:
        if words and len(written) <= limit and rest[:1] not in articles:  # Before one stands a verb or a preposition.
            share, opens_phrase = wording.ending_share(words[-1]), not rest or wording.is_never_last(rest[0])
            is_whole = opens_phrase and share >= OFTEN_LAST
            merits[start] = (is_whole, len(words) if is_whole else share * (1 + 9 * opens_phrase))
    best = max(merits, key=merits.__getitem__)
    return best + stop if len(wording.as_written([best + stop])[0]) <= limit else best
