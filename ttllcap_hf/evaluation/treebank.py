"""The token patterns of Stanford's Penn Treebank tokenizer 3.4.1, as far as captions need them.

They are matched against text in which `OTHER_LETTER` stands for every letter and combining mark beyond ASCII, because
`re` has no class for marks. Where a pattern has a group, that is the token, and the rest of the match is context.
"""

import re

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

# The longest match wins, and the earlier pattern on a tie.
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
