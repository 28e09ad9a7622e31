"""The tokens that the metrics compare: those of Stanford's Penn Treebank tokenizer 3.4.1, or characters."""

import re
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable, Iterable
from functools import lru_cache

# The patterns see this in place of every letter and combining mark beyond ASCII, because `re` has no class for marks.
OTHER_LETTER = "é"
FUSED_WORDS = ("cannot", "gonna", "gotta", "wanna", "gimme", "lemme")  # each splits after its third letter


def _any_of(words: str) -> str:
    return "(?:" + "|".join(sorted(words.replace(".", r"\.").split(), key=len, reverse=True)) + ")"


_ABBREVIATION = "(?i:{})".format(
    _any_of(
        """adj adm adv al ala alex apr ariz assn assoc asst atty attys aug ave bancorp bhd bldg blvd brig bros calif
        capt cf cie cmdr co col colo comdr conn corp cos cpl ct dak dec dept det dr drs ed.d elec ens esq est etc ext
        feb fla fri ft ga gen gov govs hon inc ind insp intl invt jan jos jr jul jun kan kans ky lieut lt ltd maj mar
        md messrs mfg mich minn mlle mme mo mon mont mr mrs ms msgr mt mtg natl neb nev nov oct okla penn pfc ph ph.d
        plc pres prof profs pte pty ptys pvt rd rep reps rev rt sen sens sep sept seq sfc sgt spc sq sr st ste supt
        supts sys tel tenn thu thurs treas tue tues univ va vs vt wed wis wisc wm wyo"""
    )
)
_ABBREVIATION_IF_CAPITALISED = "(?=[A-Z])(?i:{})".format(_any_of("ark az del ill la mass miss ore pa tex wash"))
_ABBREVIATION_BEFORE_NUMBER = "(?i:{})".format(_any_of("art ca fig figs no nos op pp prop"))
_SENTENCE_OPENER = "(?=[A-Z])(?i:{})".format(
    _any_of(
        """a about according additionally after an as at but earlier he her here however if in it last many more mr.
        ms. now once one other our she since so some such that the their then there these they this we what when while
        yet you"""
    )
)

_LETTER = f"[A-Za-z{OTHER_LETTER}]"
_ALNUM = rf"[A-Za-z{OTHER_LETTER}\d]"
_APOSTROPHE = "['’]"
_LOOSE_APOSTROPHE = "['’‘`]"
_CLITIC = f"{_APOSTROPHE}(?i:[smd]|re|ve|ll)"
_NEGATION = f"[nN]{_LOOSE_APOSTROPHE}[tT]"
_WORD = rf"{_LETTER}{_ALNUM}*(?:[.!?]{_LETTER}{_ALNUM}*)*"
_INITIALS = r"[A-Za-z](?:\.[A-Za-z])+"
_PART = f"(?:[dDlLoO]{_LOOSE_APOSTROPHE}{_ALNUM})?{_ALNUM}+"
_COMPOUND = f"{_PART}(?:[-_\u058a\u2010\u2011]{_PART})*"
_DOTTED_COMPOUND = rf"[A-Za-z0-9][A-Za-z0-9.,]*(?:-(?:{_INITIALS}\.|[A-Za-z0-9]+))+"
_ALTERNATIVE = "[A-Za-z0-9]+(?:-[A-Za-z]+){0,2}"
_COMPANY = "[A-Z]+(?:[+&][A-Z]+)+"
_ADDRESS_BODY = r'[^\s"<>|()]'
_ADDRESS_END = r'[^\s"<>|(){}.!?,-]'

# The longest match wins, and the earlier pattern on a tie. A group, if any, is the token, and the rest is context.
PATTERNS = [
    re.compile(pattern)
    for pattern in (
        # Contractions
        "(?i)(?={})(...)(?:not|[nt]a|me)".format(_any_of(" ".join(FUSED_WORDS))),
        "(?i)('t)(?:is|was)",
        f"({_WORD}){_CLITIC}",
        f"([A-Za-z]*[A-MO-Za-mo-z]){_NEGATION}",
        f"({_CLITIC}|{_NEGATION})(?:[^A-Za-z]|$)",
        # Words that keep an apostrophe
        f"(?i){_APOSTROPHE}(?:n{_APOSTROPHE}|n(?![a-z])|em|till?|cause|[2-9]0s|[0-9][0-9](?!\\S))",
        f"(?i)(?:[dlj]|dunkin|somethin|ol){_APOSTROPHE}",
        f"([yY]{_APOSTROPHE}){_LETTER}",
        f"[A-HJ-XZn]{_LOOSE_APOSTROPHE}{_LETTER}{{2,}}",
        f"{_LETTER}+[aeiouyAEIOUY]{_LOOSE_APOSTROPHE}[aeiouA-Z]{_LETTER}*",
        "(?i)" + _any_of("c'mon cont'd. e'er ev'ry li'l nat'l nor'easter s'mores"),
        # Words
        _WORD,
        _COMPOUND,
        _DOTTED_COMPOUND,
        f"{_ALTERNATIVE}(?:/{_ALTERNATIVE}){{1,2}}",
        _COMPANY,
        r"(?i)c\+\+|[cf]#",
        # Words that keep a full stop
        rf"(?:{_ABBREVIATION}|{_ABBREVIATION_IF_CAPITALISED}|{_INITIALS})\.",
        rf"[A-Za-z]\.(?!\s+{_SENTENCE_OPENER}(?!\S))",
        rf"({_ABBREVIATION_BEFORE_NUMBER}\.)\s?\d",
        rf"((?:{_WORD}|{_COMPOUND}|{_DOTTED_COMPOUND}|{_COMPANY})\.)[,;:]",
        # Numbers
        r"[-+]?(?:\d*(?:[.:,]\d+)+|\d+)",
        r"\d\d?[-/]\d\d?[-/]\d{2,4}",
        r"(?:\d{1,4}-)?\d{1,4}/\d{1,4}",
        r"[A-Z]*\$",
        # The web
        f"(?i)https?://{_ADDRESS_BODY}+{_ADDRESS_END}",
        r'[A-Za-z0-9][^\s"<>|(){}]*@(?:[^\s"<>|(){}.]+\.)*[^\s"<>|(){}.]+',
        rf"(?i)({_ALNUM}+(?:\.{_ALNUM}+)*\.(?:jpe?g|png|gif|bmp|pdf|txt|html?))(?:[\s.,!?]|$)",
        f"#{_LETTER}+|@[A-Za-z_][A-Za-z_0-9]*",
        r"</?[A-Za-z][A-Za-z0-9_:.-]*/?>",
        r"([<>]?[:;=][-o*']?[()DPdpO\\{@|\[\]])(?:[^A-Za-z0-9]|$)",
        r"[-^x=~<>']_[-^x=~<>']",
        # Punctuation and symbols. A character that no pattern matches, such as an emoji, is dropped.
        r"\.{3,}|-+|[?!]+|\*+|_+|#+|@+|<<|>>|''",
        "[!-~\xa1-\u07f8\u0964\u0965\u0e3f-\u0e4f\u2016\u2017\u201a\u201e-\u2023\u2030-\u2038\u203b\u203e-\u2042"
        "\u2044\u2070-\u20a0\u20a4\u20ac\u2100-\u215e\u2190-\u2bff\u3001\u3002\u3012\u30fb\uff01-\uffe6]",
    )
]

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
