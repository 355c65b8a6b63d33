"""The records that every kind of list is read into."""

import hashlib
import unicodedata
from dataclasses import dataclass, field

SPLIT_ORDER = ["train", "validate", "test"]
UNLABELLED = "unlabelled"
"""What the `split` column holds for the clips of `data.unlabelled`."""
PIECE_MARK = "@"
"""In the id of a piece, it stands between the id of the listed clip and the times."""
SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["validate", "validation", "valid", "val", "dev"], "validate"),
    **dict.fromkeys(["test", "testing"], "test"),
}


@dataclass(slots=True)
class Clip:
    clip_id: str
    source: str
    where: str = field(compare=False)
    """File and row, for messages."""
    label: str | None = None
    split: str = ""
    """The list's own spelling, until `assign_splits` replaces it."""
    url: str | None = None
    """The link without its password, signature or token."""
    link: str | None = field(default=None, compare=False, repr=False)
    """The full link, secrets included."""
    root: str | None = None
    path: str | None = None
    start: float | None = None
    end: float | None = None
    file_name: str | None = None
    """What to look for in a folder of cut clips, where that is not the id."""
    pretrain: bool = False
    corrected: bool = False
    labels: tuple[str, ...] | None = None
    """Its labels, if its list can give a clip several. Then `label` is not set by the list."""
    grouped: bool = False
    """Whether the list itself has said which recording it comes from, as its `source`."""
    video: str | None = None
    """The list's name for the video that it is cut from, where that is not its link or path."""
    split_key: str | None = None
    """What its split is drawn from, if not `source`. Unrelated files of one name share it."""
    listed_id: str | None = None
    """The id under which its list has its link, if that may not be its own."""


@dataclass(slots=True)
class Caption:
    clip_id: str
    raw: str
    caption_id: int | None
    origin: str
    row: int

    @property
    def where(self) -> str:
        return f"{self.origin} {self.row}"


@dataclass(frozen=True)
class Reading:
    """How a file was understood."""

    name: str
    layout: str
    roles: dict[str, str] = field(default_factory=dict)
    """For each role, the column or other place that it was taken from."""


@dataclass
class Listing:
    """The content of one clip list."""

    clips: list[Clip] = field(default_factory=list)
    captions: list[Caption] = field(default_factory=list)
    readings: list[Reading] = field(default_factory=list)
    is_published: bool = False
    """Whether it has a published dataset's layout. Such a list may say nothing of files."""


def plain_label(label: str) -> str:
    return " ".join(unicodedata.normalize("NFC", label).casefold().split())


def stable_hash(purpose: str, text: str) -> int:
    """Return 64 bits that are the same on every machine, and independent for each purpose."""
    data = f"{purpose}\0{text}".encode()
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest())
