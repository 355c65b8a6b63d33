"""Normalise a raw caption into words."""

import re
import unicodedata

from clipmill.tasks.captions.tokenizer import BRACKETS, tokenize

_SPOKEN = {"&": "and", "%": "percent"}
_BRACKET = re.compile("|".join(BRACKETS.values()))
# The scorer keeps `man/woman` and `stops.Then` whole, but they are two words to a reader.
_INNER_PUNCTUATION = re.compile(r"(?<=[^\W\d_])[/_](?=[^\W\d_])|(?<=[^\W\d_]{2})[.!?](?=[^\W\d_])")
_CAPITALISED = re.compile(r"(?<=[^.!?\s])\s+\W?([A-Z][A-Za-z]+)")


def words(raw: str) -> list[str]:
    """Return the scorer's tokens without punctuation, so that a model learns what is scored."""
    tokens = tokenize(unicodedata.normalize("NFKC", raw))
    if "".join(tokens).isalpha():
        return tokens
    parts = _INNER_PUNCTUATION.sub(
        " ", _BRACKET.sub(" ", " ".join(_SPOKEN.get(t, t) for t in tokens))
    ).split()
    return [part for part in parts if any(map(str.isalnum, part))]


def names(raw: str) -> set[str]:
    """Return the words that a capital inside a sentence marks as names or acronyms."""
    if raw.islower():
        return set()
    found = _CAPITALISED.findall(raw)
    # Capitals mark nothing in a caption that is in title case or upper case.
    has_lower_case = any(word.islower() and len(word) > 1 for word in raw.split())
    return {word.lower() for word in found} if has_lower_case else set()
