"""The user's own spellings."""

from collections.abc import Iterator, Mapping, Sequence

from clipmill.engine.errors import InputError
from clipmill.tasks.captions.words import words


class Overrides:
    """Overrides are tokenised like captions, so case is ignored and `gonna` matches `gon na`."""

    def __init__(self, spellings: Mapping[str, str]) -> None:
        self._fixes: dict[tuple[str, ...], list[str]] = {}
        for written, spelling in spellings.items():
            key, fix = tuple(words(written)), words(spelling)
            if not key:
                raise InputError(f"The spelling override {written!r} holds no word. Remove it.")
            if self._fixes.setdefault(key, fix) != fix:
                raise InputError(f"Two spelling overrides disagree about {written!r}. Keep one.")
        self._sizes = sorted({len(key) for key in self._fixes}, reverse=True)

    def apply(self, caption: Sequence[str]) -> Iterator[tuple[str, list[str] | None]]:
        """Yield each word with None, or the longest overridden phrase with its fix."""
        at = 0
        while at < len(caption):
            phrases = (tuple(caption[at : at + size]) for size in self._sizes)
            found = next((phrase for phrase in phrases if phrase in self._fixes), (caption[at],))
            yield " ".join(found), self._fixes.get(found)
            at += len(found)
