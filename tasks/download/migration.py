"""Bringing the downloads of a workspace of format 1 up to format 2.

Format 1 knew a link by its whole text, signature and all, and had no receipts for downloads.
Every step adds to the store and can be repeated, so a migration that is cut short does no harm.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import pandas as pd

from clipmill.engine.keys import clip_key
from clipmill.engine.settings import Settings
from clipmill.storage.atomic import read_json, write_json
from clipmill.storage.bundles import Bundles
from clipmill.storage.fingerprints import digest
from clipmill.storage.receipts import Receipts
from clipmill.storage.shards import Shards, latest_rows
from clipmill.storage.store import Store
from clipmill.tasks.download.kept import receipt_key
from clipmill.tasks.download.settings import DownloadSettings
from clipmill.tasks.download.stage import row_of
from clipmill.tasks.ingest.captions import FIRST_ID, number
from clipmill.tasks.ingest.dataset import load
from clipmill.tasks.ingest.link_secrets import public_links_for
from clipmill.tasks.ingest.output import RENUMBERED_CAPTIONS
from clipmill.tasks.ingest.records import Caption
from clipmill.tasks.ingest.settings import DataSettings

_USUAL_HEIGHTS = (144, 240, 360, 480, 720, 1080)  # a key does not say which one it was made with
_DEAD_LINK = re.compile(r"the link is|private|removed|blocked")


class _Link(NamedTuple):
    """A clip as format 1 listed it, and its id and link without their secrets."""

    clip_id: str
    url: str
    window: tuple[float | None, float | None]
    public_id: str
    public_url: str


def migrate(store: Store, settings: Settings) -> None:
    """The caller holds the lock."""
    links = list(dict.fromkeys(_listed_links(store)))
    _carry_downloads(store, links, {settings.of(DownloadSettings).max_height, *_USUAL_HEIGHTS})
    _record_caption_ids(store, links, settings.of(DataSettings))
    _forget_doubtful_failures(store)


def _listed_links(store: Store) -> Iterator[_Link]:
    for bundle in Bundles(store, "ingest").all():
        clips = pd.read_parquet(bundle.folder / "clips.parquet").dropna(subset="url")
        clips = clips.astype(object).where(clips.notna(), None)
        windows = zip(clips["start"], clips["end"], strict=True)
        rows = list(zip(clips["clip_id"], clips["url"], windows, strict=True))
        public = public_links_for(rows)
        yield from (_Link(*row, public(row[0]), public(row[1])) for row in rows)


def _carry_downloads(store: Store, links: list[_Link], heights: set[int]) -> None:
    """Give each download a receipt, and a row under the key that its public link has."""
    shards, inputs = Shards(store, "download"), digest({"version": 1})
    rows = latest_rows(shards.all())
    found = [
        (row.entry, link, height)
        for link in links
        for height in heights
        if (row := rows.get(clip_key(inputs, digest(link.url, link.window, height))))
    ]
    newest = {}
    for entry, link, height in sorted(found, key=lambda item: item[0].stamp):
        Receipts(store).write(receipt_key(link.public_url, *link.window, height), entry.info)
        key = clip_key(inputs, digest(link.public_url, link.window, height))
        if key not in rows:
            newest[key] = entry._replace(name=link.public_id, key=key)
    with shards.writer() as writer:
        for entry in newest.values():
            writer.add(entry, row_of(entry.info).table(entry.name))


def _record_caption_ids(store: Store, links: list[_Link], settings: DataSettings) -> None:
    """A caption's id is a hash of its clip's, so corrections must be told the new one."""
    earlier = defaultdict(set)
    for link in links:
        if link.clip_id != link.public_id:
            earlier[link.public_id].add(link.clip_id)
    if not earlier:
        return
    captions = load(settings.model_copy(update={"corrections": None, "limit": None})).captions
    renumbered: dict[int | None, int] = {}
    for public_id, own in captions[captions["caption_id"] >= FIRST_ID].groupby("clip_id"):
        for clip_id in earlier[str(public_id)]:
            before = [Caption(clip_id, raw, None, "", 0) for raw in own["raw"]]
            number(before, [])
            renumbered.update(zip((c.caption_id for c in before), own["caption_id"], strict=True))
    write_json(store.root / RENUMBERED_CAPTIONS, renumbered)


def _forget_doubtful_failures(store: Store) -> None:
    """Format 1 refused some good files for good, and counted attempts that it never made."""
    record = store.root / "failures" / "download.json"
    if failures := read_json(record):
        dead = {key: f for key, f in failures.items() if f[1] and _DEAD_LINK.search(f[0])}
        write_json(record, dead)
