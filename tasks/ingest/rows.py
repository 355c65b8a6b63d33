"""Clips and captions from the rows of a table."""

import posixpath
import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache
from operator import attrgetter

from clipmill.engine.wording import counted, some
from clipmill.tasks.ingest.columns import plain
from clipmill.tasks.ingest.folders import MEDIA_SUFFIXES, suffix, without_media_suffix
from clipmill.tasks.ingest.layouts import Layout
from clipmill.tasks.ingest.link_secrets import excerpt, public_links_for
from clipmill.tasks.ingest.mapping import Mapped
from clipmill.tasks.ingest.records import SPLIT_NAMES, Caption, Clip, Listing
from clipmill.tasks.ingest.tables import Table, keyword, optional
from clipmill.tasks.ingest.times import FrameRate, Times, read_windows
from clipmill.tasks.ingest.urls import WATCH, canonical_url, is_url, source_of, youtube_id

_CONTROL = re.compile(r"[\x00-\x1f]")
_VIDEO_COLUMNS = {"videoid", "videoname"}


def read_rows(
    mapped: Mapped, frame_rate: FrameRate, numbered: Counter[str], notes: list[str]
) -> tuple[Listing, dict[str, str]]:
    """Return the clips and captions, and where each role was taken from.

    `numbered` counts the clips of each video that earlier lists have numbered.
    """
    table = mapped.table
    starts, ends = read_windows(table, frame_rate)
    if (seconds := mapped.layout.seconds) and "end" not in table.columns:
        ends = [(start or 0) + seconds for start in starts]
    if mapped.layout.has_number_ids and "clip_id" in table.cells:
        table.cells["clip_id"] = list(map(_whole_number, table.cells["clip_id"]))
    clips = _clips(table, starts, ends)
    if mapped.layout.is_published and mapped.layout.needs:
        _reject_incomplete(clips, table)
    _add_labels(clips, table, mapped.layout)
    template = _id_template(mapped, clips)
    if template:
        _name_clips(clips, template, numbered, has_ids="clip_id" in table.columns)
    for index in [index for index, clip in enumerate(clips) if not clip.clip_id]:
        role = next(r for r in ("clip_id", "video", "path", "url") if r in table.columns)
        table.reject(index, f"{role} is empty. Fill it in or remove the row.")
    distinct = list(_distinct(clips, table))
    table.bad_rows.report(table.sheet.name, len(clips) - len(table.rejected), notes)
    captions = captions_in(table, notes, [clip.clip_id for clip in clips])
    roles = {role: table.header(role) for role in table.columns}
    if "end" in roles or "start" not in roles:
        roles.pop("duration", None)
    if seconds and "end" not in roles:
        roles["end"] = f"{seconds:g} s after the start"
    if template:
        roles["clip_id"] = "made as " + template.replace(":0>6", "")
    return Listing(distinct, captions), roles


def _clips(table: Table, starts: Times, ends: Times) -> list[Clip]:
    """Return a clip for every row, even a rejected one."""
    ids, videos, groups = map(table.texts, ("clip_id", "video", "group"))
    urls, paths = (_each(optional, table, role) for role in ("url", "path"))
    if table.columns.get("path") == table.columns.get("clip_id") and "path" in table.columns:
        for index, path in enumerate(paths):
            if not is_url(path):  # A column named `video` holds either file names or bare ids.
                ids[index] = ids[index] and without_media_suffix(_posix(ids[index]))
                paths[index] = path if suffix(path) in MEDIA_SUFFIXES else ""
    public = _public_links(ids, urls, paths, starts, ends)
    for cells in (ids, videos, urls, paths, table.texts("label")):
        if not "".join(cells).isprintable():
            for index, cell in enumerate(cells):
                if _CONTROL.search(cell):
                    problem = "holds a line break or control character."
                    table.reject(index, f"{public(cell)[:60]!r} {problem}")
    # Only a link can hold a secret, and most lists have none among their names.
    ids, videos, groups = (
        list(map(public, cells)) if "://" in "".join(cells) else cells
        for cells in (ids, videos, groups)
    )
    clips, origin, splits = [], table.origin, _each(cache(keyword), table, "split")
    rows = zip(
        table.sheet.numbers, ids, videos, groups, urls, paths, splits, starts, ends, strict=True
    )
    for index, (number, clip_id, video, group, url, path, split, start, end) in enumerate(rows):
        if not (url or path) and is_url(video):
            url, video = table.raw("video")[index].strip(), ""
        try:
            url, link, path, source = _locations(url, path, public)
        except ValueError as error:
            table.reject(index, f"the url cannot be used: {error}.")
            url = link = source = ""
        source = group or source or video or clip_id
        clip = Clip(clip_id, source, f"{origin} {number}", None, split, url or None, link or None)
        clip.path, clip.start, clip.end = path or None, start, end
        clip.grouped, clip.video = bool(group), video or None
        clips.append(clip)
    return clips


def _whole_number(cell: str) -> str:
    """Read `1,053,841`, `1053841.0` and `1.053841E+06`, and leave other text as it is."""
    if cell.isascii() and cell.isdecimal():
        return cell
    text = keyword(cell)
    if re.fullmatch(r"\d{1,3}([,.\s']\d{3})+", text):
        return re.sub(r"\D", "", text)
    is_number = re.fullmatch(r"\d+([.,]0+)?|\d[.,]\d+E\+\d\d?", text, re.IGNORECASE)
    return f"{float(text.replace(',', '.')):.0f}" if is_number else text


def _reject_incomplete(clips: list[Clip], table: Table) -> None:
    """In a user's table a blank time is the video's own, but a dataset gives every time."""
    needed = ["start", "end"] if "video" in table.columns else ["url", "start", "end"]
    for role in filter(table.columns.__contains__, needed):
        for index, value in enumerate(map(attrgetter(role), clips)):
            if value is None and not (role == "url" and clips[index].path):
                table.reject(index, f"{table.header(role)} is empty.")
    # If most splits are unknown, the list may still be used with another data.split.
    splits = Counter(map(attrgetter("split"), clips))
    unknown = {split for split in splits if split and split.lower() not in SPLIT_NAMES}
    if 0 < sum(splits[split] for split in unknown) < len(clips) / 10:
        for index, clip in enumerate(clips):
            if clip.split in unknown:
                table.reject(index, f"the split {excerpt(clip.split)!r} is not known.")


def _each(clean: Callable[[str], str], table: Table, role: str) -> list[str]:
    cells = table.raw(role)
    return list(map(clean, cells)) if role in table.columns else [*cells]


def _public_links(
    ids: list[str], urls: list[str], paths: list[str], starts: Times, ends: Times
) -> Callable[[str], str]:
    rows = zip(ids, urls, paths, starts, ends, strict=True)
    return public_links_for(
        (clip_id or link, link, (start, end))
        for clip_id, url, path, start, end in rows
        if "://" in (link := url if "://" in url else path) and not youtube_id(link)
    )


def _posix(path: str) -> str:
    return path if is_url(path) else posixpath.normpath(path.replace("\\", "/"))


def _locations(url: str, path: str, public: Callable[[str], str]) -> tuple[str, str, str, str]:
    """Return the public link, the full link, the file and the source.

    One column often holds both links and files.
    """
    if not path and (video := youtube_id(url)):  # as in most rows of the longest lists
        return (link := WATCH + video), link, "", video
    if path and is_url(path):
        url, path = url or path, ""
    elif "." in url and not is_url(url) and suffix(url) in MEDIA_SUFFIXES:
        url, path = "", path or url
    link = url and canonical_url(url)
    shown = public(url) if "://" in url else url
    url, path = link if shown == url else canonical_url(shown), path and _posix(path)
    return url, link, path, source_of(url) if url else path


def _add_labels(clips: list[Clip], table: Table, layout: Layout) -> None:
    @cache
    def cleaned(label: str) -> str:
        label = label.translate(dict.fromkeys(map(ord, layout.label_noise)))
        return " ".join(label.split()) if layout.is_published else label.strip()

    if "labels" in table.columns:
        for clip, labels in zip(clips, table.lists["labels"], strict=True):
            clip.labels = tuple(dict.fromkeys(filter(None, map(cleaned, labels))))
    elif "label" in table.columns:
        for clip, label in zip(clips, map(cleaned, table.raw("label")), strict=True):
            clip.label = label or None


def _id_template(mapped: Mapped, clips: list[Clip]) -> str:
    """Return how clips are named after their videos, or "" if the list has an id for each."""
    table = mapped.table
    is_timed = "start" in table.columns or "end" in table.columns
    if "clip_id" in table.columns:
        names_file = table.columns["clip_id"] == table.columns.get("path")
        names_video = names_file or plain(table.header("clip_id")) in _VIDEO_COLUMNS
        if not (names_video or mapped.is_nested or "clip_id" in mapped.chosen) or not is_timed:
            return ""
        windows = {(clip.clip_id, clip.start, clip.end) for clip in clips}
        is_repeated = len(windows) > len({clip.clip_id for clip in clips})
        # Otherwise a whole video in data.videos would be taken for the clip of that name.
        is_cut = names_video and mapped.chosen.keys() & {"clip_id", "start", "window"} in (
            {"start"},
            {"window"},
        )
        if not (is_repeated or is_cut):
            return ""
    if mapped.layout.clip_id:
        return mapped.layout.clip_id
    if not is_timed:
        return "{video}"
    return "{video}_{number}" if mapped.is_nested else "{video}_{start}_{end}"


def _name_clips(clips: list[Clip], template: str, numbered: Counter[str], *, has_ids: bool) -> None:
    def shown(seconds: float | None) -> str:
        return "end" if seconds is None else f"{seconds:f}".rstrip("0").rstrip(".")

    # Many clips share a window, so the rest of the id is made once for each.
    @cache
    def ending(start: float | None, end: float | None, number: int) -> str:
        if start is None and end is None:
            return ""
        return rest.format(start=shown(start or 0), end=shown(end), number=number)

    first, _, rest = template[1:].partition("}")
    counts = "{number}" in rest
    for clip in clips:
        if has_ids:
            clip.video = clip.video or clip.clip_id
        file = clip.clip_id or (first == "file" and clip.path) or clip.video or clip.path
        video = file or (source_of(clip.url) if clip.url else "")
        if "." in video:
            video = without_media_suffix(video)
        if first == "name":
            video = video.rpartition("/")[2]
        number = 0
        if counts:
            number = numbered[video]
            numbered[video] = number + 1
        clip.clip_id = video and video + ending(clip.start, clip.end, number)


def _distinct(clips: list[Clip], table: Table) -> Iterator[Clip]:
    """Leave out rejected rows, and those that repeat a clip to give it another caption."""
    first: dict[str, Clip] = {}
    for index, clip in enumerate(clips):
        if index in table.rejected:
            continue
        earlier = first.setdefault(clip.clip_id, clip)
        if earlier is clip:
            yield clip
        elif "caption" not in table.columns or earlier != clip:
            table.reject(
                index,
                f"the clip_id {clip.clip_id!r} is already used by {earlier.where}. "
                "Each clip needs an id of its own.",
            )


def captions_in(table: Table, notes: list[str], ids: list[str] | None = None) -> list[Caption]:
    if "caption" not in table.columns:
        return []
    captions, origin = [], table.origin
    ids = ids or table.texts("clip_id")
    rows = zip(
        table.sheet.numbers, ids, table.texts("caption_id"), table.lists["caption"], strict=True
    )
    for index, (number, clip_id, given, texts) in enumerate(rows):
        if not clip_id:
            table.reject(index, "clip_id is empty. Fill it in or remove the row.")
        if index not in table.rejected:
            caption_id = int(given) if given.isdecimal() and len(given) < 19 else None  # fits int64
            captions += [Caption(clip_id, raw, caption_id, origin, number) for raw in texts or [""]]
    # Two stray quotes make valid CSV in which one caption swallows the rows between them.
    if table.delimiter and (long := [c.where for c in captions if "\n" in c.raw.strip()]):
        notes.append(
            f"Check the quotes of {counted(len(long), 'caption')} of several lines: {some(long)}."
        )
    if blank := [caption.where for caption in captions if not caption.raw.strip()]:
        notes.append(f"Skipped {counted(len(blank), 'empty caption')}: {some(blank)}.")
    return [caption for caption in captions if caption.raw.strip()]
