"""Between a caption's words and their numbers."""

from collections.abc import Iterable, Sequence
from itertools import takewhile

SPECIAL = ("<pad>", "<start>", "<end>", "<unk>")
PAD, START, END, UNKNOWN = range(len(SPECIAL))
MAX_LENGTH = 24  # words and the end mark; a longer caption is learned up to here


def banned(position: int) -> list[int]:
    """Return what a decoder may not emit. A caption has at least one word."""
    return [PAD, START, UNKNOWN] if position else [PAD, START, UNKNOWN, END]


def spoken(numbers: Iterable[int]) -> tuple[int, ...]:
    """Return a decoder's words up to its end mark."""
    return tuple(takewhile(lambda number: number not in (END, PAD), numbers))


class Words:
    def __init__(self, words: Sequence[str]) -> None:
        self._words = [*SPECIAL, *words]
        self._numbers = {word: number for number, word in enumerate(words, len(SPECIAL))}

    def encode(self, text: str) -> list[int]:
        """Return what the decoder should emit for a caption, padded to `MAX_LENGTH`."""
        numbers = [self._numbers.get(word, UNKNOWN) for word in text.split()]
        return [*numbers, END, *[PAD] * MAX_LENGTH][:MAX_LENGTH]

    def decode(self, numbers: Iterable[int]) -> str:
        return " ".join(self._words[n] for n in spoken(numbers))
