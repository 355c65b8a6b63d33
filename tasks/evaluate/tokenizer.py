"""Split a caption into the tokens that published caption scores count.

Those scores come from the Penn Treebank tokenizer of Stanford CoreNLP, lower-cased and with
sentence punctuation removed. GloVe 6B follows the same conventions: `man 's`, `ca n't`, `t-shirt`.
"""

import re
import unicodedata

# `\w` leaves out combining marks, without which Hindi or Thai words fall apart.
_MARKS = "".join(c for c in map(chr, range(0x300, 0x2000)) if unicodedata.category(c)[0] == "M")
_LETTER = rf"(?:[^\W\d_]|[{_MARKS}])"
_ALNUM = rf"(?:[^\W_]|[{_MARKS}])"
_CLITIC = rf"(?:'(?:s|m|d|re|ve|ll)|n't)(?!{_LETTER})"
_PART = rf"(?:[dol]'(?={_ALNUM}{{2}}))?(?:(?!{_CLITIC}){_ALNUM})+"
_ABBREVIATIONS = (
    "mr|mrs|ms|dr|prof|sr|jr|st|mt|ft|ave|blvd|rd|vs|etc|inc|corp|co|ltd|bros|dept|gov|sen|rep|gen"
    "|col|lt|sgt|capt|rev|jan|feb|apr|aug|sep|sept|oct|nov|dec"
)

# The first alternative that matches wins, so the more specific ones come first.
_TOKEN = re.compile(
    rf"""
      https?://[^\s"<>|()]*[^\s"<>|().!?,-]
    | \w[\w.]{{0,63}}@\w+(?:\.\w+)*                           # mail address
    | </?[a-z][^\s<>]*>                                       # <unk>
    | [#@]{_LETTER}\w*
    | (?:{_ABBREVIATIONS})\.(?!{_LETTER}) | no\.(?=\ ?\d)
    | [a-z](?:\.[a-z])+\.(?!{_LETTER}) | [a-z]\.(?!{_LETTER})   # u.s. and initials
    | {_LETTER}{_ALNUM}*(?:[.!?]{_LETTER}{_ALNUM}*)+          # example.com
    | {_CLITIC} | '(?:n'?|em|til|till|cause|[2-9]0s)(?!{_ALNUM}) | 't(?=(?:is|was)\b)
    | y'(?={_LETTER}) | {_LETTER}+[aeiouy]'[aeiou]{_LETTER}*  # y'all, ma'am
    | (?-i:[A-Z]+(?:[&+][A-Z]+)+) | c\+\+ | [cf]\#            # AT&T
    | \d+(?:[.,]\d+)+(?:-{_ALNUM}+)+                          # 3.5-inch
    | [-+]?\d*(?:[.:,]\d+)+ | [-+]\d+
    | {_PART}(?:[-_/]{_PART})*
    | [:;=]-?[()](?!{_ALNUM})                                 # smiley
    | \.{{3,}} | -+ | [?!]+ | \*+ | _+ | \#+ | @+ | << | >>
    | \S
    """,
    re.VERBOSE | re.IGNORECASE,
)
_ONLY_LETTERS = re.compile(r"[A-Za-z ]*")
_PUNCTUATION = re.compile(r"""['"`?!,:;]|\.+|-+""")
_EMOJI = re.compile(r"(?!\w)[\U00010000-\U0010ffff]")

_TYPOGRAPHY = str.maketrans(
    dict.fromkeys("\u2018\u2019", "'")
    | dict.fromkeys("\u201c\u201d\u00ab\u00bb\u2013\u2014\u2026\u200b\ufeff\ufe0f\0", " ")
    | {"\u00ad": "", "£": " # ", "€": " $ ", "¼": " 1/4 ", "½": " 1/2 ", "¾": " 3/4 "}
)
# The standard scorer means to drop brackets but misses their lower-case names, so they are tokens.
BRACKETS = {"(": "-lrb-", ")": "-rrb-", "[": "-lsb-", "]": "-rsb-", "{": "-lcb-", "}": "-rcb-"}
_BRACKET_NAMES = str.maketrans(BRACKETS)
_TWO_TOKENS = frozenset({"cannot", "gimme", "gonna", "gotta", "lemme", "wanna"})


def tokenize(caption: str) -> list[str]:
    """Return the caption's lower-case tokens, none of which holds white space."""
    # Most captions are bare words, which need none of the rules.
    tokens = caption.lower().split() if _ONLY_LETTERS.fullmatch(caption) else _apply_rules(caption)
    if _TWO_TOKENS.isdisjoint(tokens):
        return tokens
    return [part for t in tokens for part in ((t[:3], t[3:]) if t in _TWO_TOKENS else (t,))]


def _apply_rules(caption: str) -> list[str]:
    text = _EMOJI.sub(" ", caption.replace("&amp;", "&").translate(_TYPOGRAPHY))
    return [
        token.lower().translate(_BRACKET_NAMES)
        for token in _TOKEN.findall(text)
        if not _PUNCTUATION.fullmatch(token)
    ]
