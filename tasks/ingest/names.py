"""Finding a clip or a file by the name that another file calls it."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from clipmill.engine.errors import InputError
from clipmill.engine.wording import some
from clipmill.tasks.ingest.folders import VIDEO_SUFFIXES, suffix, without_media_suffix
from clipmill.tasks.ingest.link_secrets import public_link


def without_thumbnails(paths: list[str]) -> list[str]:
    """Leave out the pictures that downloaders save beside a video under its name."""
    videos = {without_media_suffix(path) for path in paths if suffix(path) in VIDEO_SUFFIXES}
    return [
        path
        for path in paths
        if suffix(path) in VIDEO_SUFFIXES or without_media_suffix(path) not in videos
    ]


def _normal(name: str) -> str:
    # macOS stores an accent apart from its letter, and spreadsheets do not.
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
        # A clip whose id is a link may be named under any signature.
        for form in name, public_link(name, token_names_video=True), public_link(name):
            if form in self.exact:
                return form
        name = public_link(name)
        # An id may itself end like an extension, as `take.dv` does in `take.dv.mp4`.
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
