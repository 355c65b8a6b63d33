"""The columns of each kind of table, and the header names that they go by."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from clipmill.engine.errors import InputError
from clipmill.tasks.ingest.link_secrets import excerpt

KEY = "object key"
"""The column that holds the keys of a JSON object which is keyed by clip."""

_ID = "clipid objectkey videoid imageid clipname videoname clip id name key"
_FILE = "path filepath videopath clippath imagepath filename file videofile video image"
_SPLIT = "split subset set partition datasplit"
_CAPTION = "caption captions sentence sentences"


class ColumnError(InputError):
    """A column whose role the user must settle. `init` stops for this, and writes nothing."""


def plain(header: object) -> str:
    """Return a header without case, punctuation or a unit of seconds: `Start (s)` is `start`."""
    words = re.findall(r"[^\W_]+", str(header or "").casefold())
    if len(words) > 1 and words[-1] in {"s", "sec", "secs", "seconds"}:
        words.pop()
    return "".join(words)


@dataclass(frozen=True)
class Schema:
    """The columns of one kind of table."""

    synonyms: dict[str, str]
    """For each column, its names in order of preference."""
    required: tuple[str, ...]

    def match(self, header: Sequence[object]) -> dict[str, list[int]]:
        """Return the positions of the known columns. `caption2` counts as `caption`."""
        names = [re.sub(rf"^({_CAPTION.replace(' ', '|')})\d+$", r"\1", plain(h)) for h in header]
        found: dict[str, list[int]] = {}
        for column, synonyms in self.synonyms.items():
            if best := next((name for name in synonyms.split() if name in names), None):
                found[column] = [i for i, name in enumerate(names) if name == best]
        return found

    def score(self, row: Sequence[object]) -> tuple[int, int]:
        """Count the required columns that a row names, and then all the known ones."""
        found = self.match(row)
        return sum(column in found for column in self.required), len(found)

    def check(self, name: str, header: Sequence[object]) -> dict[str, list[int]]:
        """Match a header, and refuse it if a column is missing."""
        found = self.match(header)
        for column in self.required:
            if column not in found:
                seen = ", ".join(repr(excerpt(cell)) for cell in header[:12] if cell)
                raise InputError(
                    f"{name} has no {column} column; its header reads {seen}. "
                    f"The header must name {' and '.join(self.required)}."
                )
        return found


CLIPS = Schema(
    {
        # A file's name serves as its id where the table has no other.
        "clip_id": f"{_ID} {_FILE}",
        "url": "url videourl clipurl youtubeurl link videolink youtubelink uri youtubeid ytid",
        "path": _FILE,
        "video": "videoid videoname",
        "start": "start starttime timestart clipstart begin begintime from in",
        "end": "end endtime timeend clipend stop stoptime finish to out",
        "duration": "duration length",
        "label": "label class classname labelname category categoryname action tag",
        "labels": "labels",
        "split": _SPLIT,
        "group": "group groupid sourcevideo sourceid",
        "caption": _CAPTION,
    },
    required=(),  # Without a column of ids, clips are named after their videos.
)
CAPTIONS = Schema(
    {
        "clip_id": f"{_ID} {_FILE}",
        "caption": f"{_CAPTION} raw captiontext text description",
        "caption_id": "captionid senid sentenceid",
    },
    required=("clip_id", "caption"),
)
SPLITS = Schema({"clip_id": f"{_ID} {_FILE}", "split": _SPLIT}, required=("clip_id", "split"))
CORRECTIONS = Schema(
    {name: name for name in ("action", "target", "value", "reason")}, required=("action", "target")
)
