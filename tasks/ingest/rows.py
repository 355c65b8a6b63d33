"""Clips and captions from the rows of a table."""

import posixpath
import re

from clipmill.engine.wording import counted, some
from clipmill.tasks.ingest.folders import MEDIA_SUFFIXES, suffix, without_media_suffix
from clipmill.tasks.ingest.link_secrets import public_links_for
from clipmill.tasks.ingest.records import Caption, Clip
from clipmill.tasks.ingest.tables import Table
from clipmill.tasks.ingest.times import BLANKS, read_windows
from clipmill.tasks.ingest.urls import canonical_url, is_url, source_of

_CONTROL = re.compile(r"[\x00-\x1f]")


def clips_in(table: Table) -> list[Clip]:
    ids = table.filled("clip_id")
    cells = [table.column(name) for name in ("url", "path", "label", "split", "group")]
    windows = read_windows(table)
    links = [url if is_url(url) else path for url, path in zip(*cells[:2], strict=True)]
    public = public_links_for(zip(ids, links, windows, strict=True))
    clips: list[Clip] = []
    latest: dict[str, Clip] = {}
    for index, row in enumerate(zip(ids, windows, *cells, strict=True)):
        clip_id, (start, end), url, path, label, split, group = row
        if broken := next(filter(_CONTROL.search, (clip_id, url, path, label)), None):
            shown = public(broken)[:60]
            raise table.error(index, f"{shown!r} holds a line break or control character.")
        if table.id_is_file and not is_url(path):
            # A column named `video` holds either file names or bare ids.
            clip_id = without_media_suffix(_posix(path))
            path = path if suffix(path) in MEDIA_SUFFIXES else ""
        try:
            link, _ = _location(url, path)
            url, path = _location(public(url), public(path))
        except ValueError as error:
            raise table.error(index, f"the url cannot be used: {error}.") from error
        clip_id = public(clip_id)
        source = public(group) or (source_of(url) if url else path) or clip_id
        clip = Clip(clip_id, source, table.where(index), label or None, split)
        clip.url, clip.path, clip.start, clip.end = url or None, path or None, start, end
        clip.link = link or None
        # A list that carries its captions repeats the clip for each of them.
        if "caption" not in table.cells or latest.get(clip_id) != clip:
            clips.append(clip)
        latest[clip_id] = clip
    return clips


def _posix(path: str) -> str:
    return path if is_url(path) else posixpath.normpath(path.replace("\\", "/"))


def _location(url: str, path: str) -> tuple[str, str]:
    """Tell links from files by their look: one column often holds both."""
    url, path = ("" if cell.lower() in BLANKS else cell for cell in (url, path))
    if is_url(path):
        url, path = url or path, ""
    elif not is_url(url) and suffix(url) in MEDIA_SUFFIXES:
        url, path = "", path or url
    return url and canonical_url(url), path and _posix(path)


def captions_in(table: Table, notes: list[str]) -> list[Caption]:
    if "caption" not in table.cells:
        return []
    origin = table.origin
    ids = [int(c) if c.isdecimal() and len(c) < 19 else None for c in table.column("caption_id")]
    rows = zip(table.filled("clip_id"), table.cells["caption"], ids, table.rows, strict=True)
    captions = [Caption(clip_id, raw, number, origin, row) for clip_id, raw, number, row in rows]
    # Two stray quotes make valid CSV in which one caption swallows the rows between them.
    if table.delimiter and (long := [c.where for c in captions if "\n" in c.raw.strip()]):
        notes.append(
            f"Check the quotes of {counted(len(long), 'caption')} of several lines: {some(long)}."
        )
    if blank := [caption.where for caption in captions if not caption.raw.strip()]:
        notes.append(f"Skipped {counted(len(blank), 'empty caption')}: {some(blank)}.")
        return [caption for caption in captions if caption.raw.strip()]
    return captions
