"""Conversion between captions and token ids."""

from collections.abc import Iterable, Sequence
from itertools import takewhile

SPECIAL = ("<pad>", "<start>", "<end>", "<unk>")
PAD, START, END, UNKNOWN = range(len(SPECIAL))
MAX_LENGTH = 24  # Tokens in a caption, including <end>. Longer captions are truncated.


def banned(position: int) -> list[int]:
    """Return the tokens that a decoder may not emit. A caption has at least one word."""
    return [PAD, START, UNKNOWN] if position else [PAD, START, UNKNOWN, END]


class Words:
    def __init__(self, words: Sequence[str]) -> None:
        self._words = [*SPECIAL, *words]
        self._tokens = {word: token for token, word in enumerate(words, len(SPECIAL))}

    def encode(self, text: str) -> list[int]:
        """Return a caption's token ids and <end>, padded to `MAX_LENGTH`."""
        tokens = [self._tokens.get(word, UNKNOWN) for word in text.split()]
        return [*tokens, END, *[PAD] * MAX_LENGTH][:MAX_LENGTH]

    def decode(self, tokens: Iterable[int]) -> str:
        before_end = takewhile(lambda token: token not in (END, PAD), tokens)
        return " ".join(self._words[token] for token in before_end)
