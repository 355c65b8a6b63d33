"""What the name of a file or folder says about the recording that a clip comes from."""

import re
from functools import lru_cache

_HMDB51_CLASSES_OF_TWO_WORDS = (
    "brush_hair|climb_stairs|draw_sword|fall_floor|flic_flac|kick_ball|ride_bike|ride_horse"
    "|shake_hands|shoot_ball|shoot_bow|shoot_gun|swing_baseball|sword_exercise"
)
_UCF101 = re.compile(r"_g\d\d+(_c\d\d+)$")
_HMDB51_TAGS = re.compile(r"_[a-z]_[cn]m_np\d+_[a-z]{2}_[a-z]{3}_\d+$")
_HMDB51_CLASS = re.compile(rf"_({_HMDB51_CLASSES_OF_TWO_WORDS}|[a-z]+)$")
_PADDED_WINDOW = re.compile(r"_(0\d{5})_(0\d{5})$")
_YOUTUBE_WINDOW = re.compile(
    r"(?:v_|Y)?([\w-]{11})_(?:0\d{5}|0|[1-9]\d{0,2}|(\d+(?:\.\d+)?)[_-](\d+(?:\.\d+)?))", re.ASCII
)
# Eleven characters are not always a YouTube id: `JumpingJack`, `walking_dog`, `20240131_AM`.
_WORD = r"(?:(?:[A-Z]?[a-z]{2,}+)++|[A-Z]++|[a-z])?+\d*+"
_WORDS = re.compile(rf"{_WORD}(?:[_-]{_WORD})*+")
_WINDOW = re.compile(r"(.+?)[ _-](\d{1,6}(?:\.\d+)?)s?(?:[_-]|[_-]to[_-])(\d{1,6}(?:\.\d+)?)s?")
_DATE = re.compile(r"(?:19|20)\d\d[_-]?[01]\d[_-]?[0-3]\d")

_PIECE = re.compile(
    r"(?:^|[ _.(-])(?:(?P<cut>part|pt|seg|segment|chunk|(?<=-)(?-i:Scene)(?=-))"
    r"|clip|subclip|scene|shot|frame)[ _.-]?\d+(?: ?of ?\d+)?\)?$",
    re.IGNORECASE,
)
_COLLECTION = re.compile(
    r"(?:[\W_]*+(?:all|raw|original|cut|(?:un)?trimmed|resized|processed|compress(?:ed)?|new|old|my"
    r"|extra|more|misc|videos|vids|clips|images|imgs|photos|pictures|(?:raw)?frames|files|samples"
    r"|media|data(?:sets?)?|downloads?|uploads?|inputs?|outputs?|rgb|mp4|avi|webm|jpe?g|png"
    r"|\d+(?:p|fps)|(?:video|vid|clip|image|img|v)(?![\W_]*\d)"
    r"|(?:batch|shard|part|fold|split|train(?:ing)?|val(?:id(?:ate|ation)?)?|dev|test(?:ing)?)"
    r"[_-]?\d*+))*[\W_]*",
    re.IGNORECASE,
)


def recording_in(stem: str) -> str | None:
    """Return the recording in a name that follows the convention of a published dataset."""
    if "_" not in stem or not stem[-1].isdigit():
        return None
    if found := _UCF101.search(stem):
        return stem[: found.start(1)]
    if (found := _PADDED_WINDOW.search(stem)) and found[1] < found[2]:
        return stem[: found.start()]
    if found := _HMDB51_TAGS.search(stem):
        return _HMDB51_CLASS.sub("", stem[: found.start()])
    if (found := _YOUTUBE_WINDOW.fullmatch(stem)) and not _WORDS.fullmatch(found[1]):
        return found[1] if not found[2] or float(found[2]) < float(found[3]) else None
    return None


def numbered_piece(stem: str) -> tuple[str, bool] | None:
    """Return the `match` of `match_part2` or `match_clip_003`, and whether it is surely a cut.

    A part is a part of something, whereas people also number unrelated videos as clips.
    """
    found = _PIECE.search(stem) if stem[-1:].isdigit() or stem.endswith(")") else None
    return (stem[: found.start()].rstrip(" _.-"), bool(found["cut"])) if found else None


def window_in(stem: str) -> tuple[str, float, float] | None:
    """Return the three parts of `match_10_20`, whose numbers may be a start and an end."""
    found = _WINDOW.fullmatch(stem)
    return (
        (found[1], float(found[2]), float(found[3])) if found and not _DATE.search(stem) else None
    )


@lru_cache(maxsize=4096)
def names_a_collection(name: str) -> bool:
    """Say whether a name, such as `raw_videos` or `batch2`, could be that of any dataset."""
    return bool(_COLLECTION.fullmatch(name))
