"""Finding a clip or a file by the name that another file calls it."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from clipmill.engine.errors import InputError
from clipmill.engine.wording import counted, some
from clipmill.tasks.ingest.folders import VIDEO_SUFFIXES, suffix, without_media_suffix
from clipmill.tasks.ingest.link_secrets import public_link

_BARE = re.compile(r"[\w -]*", re.ASCII)


def without_thumbnails(paths: list[str]) -> list[str]:
    """Leave out pictures that have the name of a video beside them, as downloaders save them."""
    videos = {without_media_suffix(path) for path in paths if suffix(path) in VIDEO_SUFFIXES}
    return [
        path
        for path in paths
        if suffix(path) in VIDEO_SUFFIXES or without_media_suffix(path) not in videos
    ]


def note_unknown(rows: list[str], noun: str, targets: str, notes: list[str]) -> None:
    """Tell the user about rows that name a clip or caption that does not exist."""
    if rows:
        notes.append(f"Skipped {counted(len(rows), noun)} for unknown {targets}: {some(rows)}.")


def _normal(name: str) -> str:
    # macOS stores file names in decomposed Unicode (NFD), and spreadsheets use NFC.
    return unicodedata.normalize("NFC", name.replace("\\", "/"))


def _key(name: str) -> str:
    return without_media_suffix(_normal(name))


class Names:
    """Matches a name exactly, else without its extension, else without its leading folders."""

    def __init__(self, names: Iterable[str]) -> None:
        self.exact = set(names)

    @cached_property
    def _by_ending(self) -> dict[str, list[str]]:
        index = defaultdict(list)
        for name in self.exact:
            parts = _key(name).split("/")
            for first in range(len(parts)):
                index["/".join(parts[first:])].append(name)
        return index

    def find(self, name: str, where: str) -> str | None:
        if name in self.exact:
            return name
        if _BARE.fullmatch(name) and name not in self._by_ending:
            return None  # It has no other form to try, which saves seconds in a long list.
        # If a clip's id is a link, the same link with another signature also names it.
        for form in public_link(name, token_names_video=True), public_link(name):
            if form in self.exact:
                return form
        name = public_link(name)
        # Try the whole name first, since the id `take.dv` only seems to have an extension.
        key = _normal(name)
        if key not in self._by_ending:
            key = _key(name)
        found = self._by_ending.get(key, [])
        if len(found) > 1:
            found = (
                [match for match in found if match.endswith(f"/{name}")]
                or [match for match in found if _key(match) == key]
                or found
            )
        if len(found) > 1:
            raise InputError(
                f"{where}: {name!r} could be any of: {some(sorted(found))}. "
                "Give the whole name, or rename all but one."
            )
        return found[0] if found else None
