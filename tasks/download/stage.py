"""The download stage."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa

from clipmill.engine import progress
from clipmill.engine.errors import InputError
from clipmill.engine.run import Run
from clipmill.engine.settings import Settings
from clipmill.engine.stage import ClipStage, Cost, Result, Work
from clipmill.media.errors import ClipError
from clipmill.storage.atomic import has_size, read_json
from clipmill.storage.fingerprints import digest
from clipmill.storage.receipts import Receipts
from clipmill.storage.shards import Row
from clipmill.storage.store import Store
from clipmill.tasks.download.overlap import overlap_notes
from clipmill.tasks.ingest.folders import root_folder

LOCAL_BATCH, REMOTE_BATCH = 512, 8
LIST_CHANGED = "its list changed while the run was under way"
FEW_CLIPS = 2  # so few may vanish from a dataset of any size


class Origin(NamedTuple):
    """Where a clip's pictures come from: a local file, or else a link."""

    path: Path | None
    url: str | None
    start: float | None
    end: float | None


class Order(NamedTuple):
    origin: Origin
    video: str | None = None  # the digest of a local file
    signed: bool = False  # whether the link has secrets, which `origin` lacks
    refetch: bool = False


def origins(run: Run) -> dict[str, Origin]:
    """Return every listed clip's origin. A clip that is missing has neither path nor link."""

    def make() -> dict[str, Origin]:
        clips, settings = run.table("ingest", "clips"), run.settings
        folders = {root: root_folder(settings.data, root) for root in set(clips["root"].dropna())}
        links = settings.data.videos is None or settings.download.missing
        columns = (clips[name] for name in ("clip_id", "root", "path", "url", "start", "end"))
        return {
            clip_id: Origin(
                folders[root] / path if isinstance(path, str) else None,
                url if links and isinstance(url, str) else None,
                None if math.isnan(start) else start,
                None if math.isnan(end) else end,
            )
            for clip_id, root, path, url, start, end in zip(*map(list, columns), strict=True)
        }

    return run.once("origins", make)


class Download(ClipStage[Order]):
    name = "download"
    subject = "video"
    reads = ("ingest",)
    uses = ("download.max_height", "download.missing")
    spreads = False  # each process paces itself, so many would flood a host

    def prepare(self, run: Run) -> None:
        """Stop when many listed clips that were present are gone, as with a lost drive."""
        record = run.views[self.name].record(self.name)
        before = record["state"]["keys"] if record else {}
        present = [origin for clip_id, origin in origins(run).items() if clip_id in before]
        gone = sum(not (o.path.exists() if o.path else o.url) for o in present)
        if gone > max(FEW_CLIPS, run.settings.download.max_vanished * len(present)):
            raise InputError(
                f"{gone:,} of the {len(present):,} listed clips that were present have vanished. "
                "If a drive is not mounted, mount it and run again: nothing was changed. "
                "If they are gone for good, run with --set download.max_vanished=1."
            )
        dropped = run.table("ingest", "corrections").query("change == 'drop'")["clip_id"]
        if unlisted := len(before.keys() - set(dropped)) - len(present):
            run.news.append(
                f"{unlisted:,} of the last run's {len(before):,} clips are no longer listed under "
                "their ids. Their checkpoints are kept."
            )

    def inputs(self, run: Run) -> dict[str, Any]:
        return {}  # the settings matter to links alone, so they are in those clips' content

    def work(self, run: Run) -> Iterator[Work[Order] | tuple[str, ClipError]]:
        listed = origins(run)
        paths = sorted({origin.path for origin in listed.values() if origin.path})
        videos = run.hashes.of_each(paths, partial(progress.track, title="hashing", unit="files"))
        signed = set(read_json(run.bundle("ingest").folder / "signed.json"))
        height, forced = run.settings.download.max_height, self.name in run.forced
        for clip_id, origin in listed.items():
            window = origin.start, origin.end
            if origin.path is None and origin.url is None:
                yield clip_id, ClipError("missing: it is not in data.videos")
            elif origin.path is None:
                order = Order(origin, signed=clip_id in signed, refetch=forced)
                yield Work(clip_id, link_content(str(origin.url), window, height), order)
            elif isinstance(video := videos[origin.path], str):
                yield Work(clip_id, digest(video, window), Order(origin, video))
            elif isinstance(video, FileNotFoundError):
                yield clip_id, ClipError("missing: there is no such file")
            else:
                yield clip_id, ClipError(f"the file cannot be read: {video.strerror}")

    def batches(self, work: Sequence[Work[Order]]) -> list[Sequence[Work[Order]]]:
        """Keep the clips of one source together, so that it is resolved once."""
        local = [item for item in work if item.payload.video]
        batches: list[Sequence[Work[Order]]] = [
            local[i : i + LOCAL_BATCH] for i in range(0, len(local), LOCAL_BATCH)
        ]
        by_source = defaultdict(list)
        for item in work:
            if not item.payload.video:
                by_source[item.payload.origin.url].append(item)
        batch: list[Work[Order]] = []
        for clips in by_source.values():
            batch += clips
            if len(batch) >= REMOTE_BATCH:
                batches.append(batch)
                batch = []
        return [*batches, batch] if batch else batches

    def workers(self, settings: Settings) -> int:
        return settings.download.workers

    def compute(
        self, batch: Sequence[Work[Order]], settings: Settings, store: Store
    ) -> Iterator[Result | ClipError]:
        if batch[0].payload.video:
            for origin, video, *_ in (work.payload for work in batch):
                yield _result(str(video), origin.start, origin.end)
            return
        for _, clips in groupby(batch, lambda work: work.payload.origin.url):
            yield from _download(list(clips), settings, store)

    def intact(self, row: Row, store: Store) -> bool:
        info = row.entry.info
        return "file" not in info or has_size(store.downloads / info["file"], info["size"])

    def notes(self, run: Run) -> list[str]:
        return overlap_notes(run)

    def cost(self, run: Run) -> Cost:
        links = any(origin.url and not origin.path for origin in origins(run).values())
        return Cost(2, 700_000) if links else Cost(0.01, 500)


def link_content(url: str, window: tuple[float | None, float | None], max_height: int) -> str:
    return digest(url, window, max_height)


def _download(
    clips: list[Work[Order]], settings: Settings, store: Store
) -> Iterator[Result | ClipError]:
    """Yield the outcome of each clip of one source, fetching only what the store lacks."""
    from clipmill.tasks.download.fetch import Window, fetch
    from clipmill.tasks.download.kept import keep, receipt_key
    from clipmill.tasks.download.signed import signed_link

    url = str(clips[0].payload.origin.url)

    def link_of(work: Work[Order]) -> str | None:
        return signed_link(settings.data, work.clip_id, url) if work.payload.signed else url

    for link, alike in groupby(clips, link_of):
        orders = [work.payload for work in alike]
        windows = [Window(*order.origin[2:]) for order in orders]
        keys = [receipt_key(url, *window, settings.download.max_height) for window in windows]
        held = [None if orders[0].refetch else Receipts(store).find(key) for key in keys]
        lacking = [window for window, receipt in zip(windows, held, strict=True) if not receipt]
        with (
            store.scratch() as scratch,
            closing(fetch(link or url, lacking, scratch, settings.download, progress.stop)) as new,
        ):
            for key, receipt in zip(keys, held, strict=True):
                if receipt:
                    yield row_of(receipt)
                elif link is None:
                    yield ClipError(LIST_CHANGED, permanent=False, attempted=False)
                elif isinstance(fetched := next(new), ClipError):
                    yield fetched
                else:
                    yield row_of(keep(fetched, key, store))


def row_of(receipt: Mapping[str, Any]) -> Result:
    return _result(Path(receipt["file"]).stem, **receipt)


def _result(video: str, start: float | None, end: float | None, **kept: str | int) -> Result:
    """Describe a window of a video. `kept` names the file, if the store holds it."""
    values = {
        "video": pa.array([video]),
        "file": pa.array([kept.get("file")], pa.string()),
        "start": pa.array([start], pa.float64()),
        "end": pa.array([end], pa.float64()),
    }
    return Result(values, digest(video, start, end), {"start": start, "end": end, **kept})
