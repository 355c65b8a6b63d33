"""Clips and captions from the rows of a table."""

import posixpath
import re

from clipmill.engine.wording import counted, some
from clipmill.tasks.ingest.folders import MEDIA_SUFFIXES, suffix, without_media_suffix
from clipmill.tasks.ingest.link_secrets import public_links_for
from clipmill.tasks.ingest.records import Caption, Clip
from clipmill.tasks.ingest.tables import Table
from clipmill.tasks.ingest.times import read_windows
from clipmill.tasks.ingest.urls import canonical_url, is_url, source_of

_CONTROL = re.compile(r"[\x00-\x1f]")


def clips_in(table: Table) -> list[Clip]:
    ids = [row.required("clip_id") for row in table.rows]
    windows = read_windows(table)
    links = [row.text("url" if is_url(row.text("url")) else "path") for row in table.rows]
    public = public_links_for(zip(ids, links, windows, strict=True))
    id_is_file = table.columns.get("path") == table.columns.get("clip_id")
    clips: list[Clip] = []
    latest: dict[str, Clip] = {}
    for row, clip_id, (start, end) in zip(table.rows, ids, windows, strict=True):
        url, path, label = row.optional("url"), row.optional("path"), row.text("label")
        if broken := next(filter(_CONTROL.search, (clip_id, url, path, label)), None):
            raise row.error(f"{public(broken)[:60]!r} holds a line break or control character.")
        if id_is_file and not is_url(path):
            # A column named `video` holds either file names or bare ids.
            clip_id = without_media_suffix(_posix(clip_id))
            path = path if suffix(path) in MEDIA_SUFFIXES else ""
        try:
            link, _ = _url_and_path(url, path)
            url, path = _url_and_path(public(url), public(path))
        except ValueError as error:
            raise row.error(f"the url cannot be used: {error}.") from error
        clip_id = public(clip_id)
        source = public(row.text("group")) or (source_of(url) if url else path) or clip_id
        clip = Clip(clip_id, source, row.where, label or None, row.keyword("split"))
        clip.url, clip.link, clip.path = url or None, link or None, path or None
        clip.start, clip.end = start, end
        clip.grouped = bool(row.text("group"))
        if row.labels is not None:
            clip.label, clip.labels = None, row.labels
        # A list that includes captions repeats the clip for each of them.
        if "caption" not in table.columns or latest.get(clip_id) != clip:
            clips.append(clip)
        latest[clip_id] = clip
    return clips


def _posix(path: str) -> str:
    return path if is_url(path) else posixpath.normpath(path.replace("\\", "/"))


def _url_and_path(url: str, path: str) -> tuple[str, str]:
    """Tell links from files by their form, since one column often holds both."""
    if is_url(path):
        url, path = url or path, ""
    elif not is_url(url) and suffix(url) in MEDIA_SUFFIXES:
        url, path = "", path or url
    return url and canonical_url(url), path and _posix(path)


def captions_in(table: Table, notes: list[str]) -> list[Caption]:
    captions = []
    for row in table.rows if "caption" in table.columns else []:
        given = row.text("caption_id")
        caption_id = int(given) if given.isdecimal() and len(given) < 19 else None  # fits int64
        raw = row.cells["caption"]
        captions.append(Caption(row.required("clip_id"), raw, caption_id, row.origin, row.number))
    # Two stray quotes make valid CSV in which one caption swallows the rows between them.
    if table.delimiter and (long := [c.where for c in captions if "\n" in c.raw.strip()]):
        notes.append(
            f"Check the quotes of {counted(len(long), 'caption')} of several lines: {some(long)}."
        )
    if blank := [caption.where for caption in captions if not caption.raw.strip()]:
        notes.append(f"Skipped {counted(len(blank), 'empty caption')}: {some(blank)}.")
    return [caption for caption in captions if caption.raw.strip()]
