"""The download stage."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from itertools import batched, groupby
from pathlib import Path
from typing import Any

import pyarrow as pa

from clipmill.engine import progress
from clipmill.engine.errors import InputError
from clipmill.engine.output import Failure
from clipmill.engine.section import Unkeyed
from clipmill.engine.stage import ClipStage, Context, Cost, Result, Work
from clipmill.engine.stopping import stop_signal
from clipmill.media.errors import ClipError
from clipmill.media.frame_files import frame_files
from clipmill.storage.atomic import has_size
from clipmill.storage.fingerprints import digest
from clipmill.storage.receipts import Receipts
from clipmill.storage.shards import Row
from clipmill.tasks.download.arrivals import still_growing
from clipmill.tasks.download.output import DownloadOutput
from clipmill.tasks.download.overlap import overlap_notes
from clipmill.tasks.download.settings import DownloadSettings
from clipmill.tasks.download.video_file import VideoFile
from clipmill.tasks.ingest.output import IngestOutput, Origin, Window
from clipmill.tasks.ingest.settings import DataSettings

LOCAL_BATCH, REMOTE_BATCH = 512, 8
BATCHES_PER_WORKER = 8  # with fewer, the next stage would wait long for its first clips
LIST_CHANGED = "its list changed while the run was under way"
FEW_CLIPS = 2  # so few may vanish from a dataset of any size


@dataclass(frozen=True)
class LocalFile:
    video: str  # a hash of the file, or of the frames in the folder
    window: Window


@dataclass(frozen=True)
class Link:
    url: str  # without its secrets
    window: Window
    max_height: int
    signed_clip: Unkeyed[str | None] = None  # its id, if the list has the link with secrets


@dataclass(frozen=True)
class Access:
    """How links are reached. What changes their content is in each `Link`."""

    settings: Unkeyed[DownloadSettings]
    lists: Unkeyed[DataSettings]


type Clip = LocalFile | Link


class Download(ClipStage[Clip, Access]):
    name = "download"
    subject = "video"
    runs_on_cluster = False  # each process paces itself, so many would flood a host

    settings: DownloadSettings
    ingest: IngestOutput
    output: DownloadOutput

    def __post_init__(self) -> None:
        self.output.video_file, self.output.attempts = self._video_file, self.attempts

    def _video_file(self, clip_id: str) -> VideoFile:
        row = self.output.row(clip_id)
        if path := self._origins[clip_id].path:
            return VideoFile(row, path, self.hashes.signature_when_hashed(path))
        return VideoFile(row, self.context.store.downloads / row.entry.info["file"], None)

    @cached_property
    def _growing(self) -> set[Path]:
        paths = {self._origins[clip_id].path for clip_id in self.ingest.unlabelled_clips}
        return still_growing(filter(None, paths))

    @cached_property
    def _origins(self) -> dict[str, Origin]:
        """A clip that is missing has neither path nor link."""
        if self.ingest.settings.videos is None or self.settings.missing:
            return self.ingest.origins
        return {i: origin._replace(url=None) for i, origin in self.ingest.origins.items()}

    @cached_property
    def _file_hashes(self) -> dict[Path, str | OSError]:
        paths = sorted({o.path for o in self._origins.values() if o.path} - self._growing)
        found: dict[Path, str | OSError] = {}
        for path in progress.track(paths, title="hashing", unit="files"):
            try:
                found[path] = self.hashes.of(path, frame_files(path) if path.is_dir() else None)
            except OSError as error:
                found[path] = error
        return found

    def check(self) -> None:
        """Stop when many listed clips that were present are gone, as with a lost drive."""
        before = self.published.get("keys", {})
        before = before.keys() - self.ingest.unlabelled_clips  # which may come and go
        present = [origin for clip_id, origin in self._origins.items() if clip_id in before]
        gone = sum(not (o.path.exists() if o.path else o.url) for o in present)
        if gone > max(FEW_CLIPS, self.settings.max_vanished * len(present)):
            raise InputError(
                f"{gone:,} of the {len(present):,} listed clips that were present have vanished. "
                "If a drive is not mounted, mount it and run again: nothing was changed. "
                "If they are gone for good, run with --set download.max_vanished=1."
            )
        dropped = self.ingest.table("corrections").query("change == 'drop'")["clip_id"]
        if unlisted := len(before - set(dropped)) - len(present):
            self.messages.append(
                f"{unlisted:,} of the last run's {len(before):,} clips are no longer listed under "
                "their ids. Their checkpoints are kept."
            )

    def clip_ids(self) -> Iterable[str]:
        return self._origins

    def parts(self) -> dict[str, Access]:
        return {self.name: Access(self.settings, self.ingest.settings)}

    def inputs(self, clip_id: str) -> Clip | Failure:
        path, url, window = self._origins[clip_id]
        if path is None:
            if url is None:
                return Failure("missing: it is not in data.videos")
            signed = self.ingest.signed_clips.get(clip_id)
            return Link(url, window, self.settings.max_height, signed)
        if path in self._growing:
            return Failure("the file is still being written", permanent=False, attempts=0)
        if isinstance(video := self._file_hashes[path], str):
            return LocalFile(video, window)
        if isinstance(video, FileNotFoundError):
            return Failure("missing: there is no such file")
        return Failure(f"the file cannot be read: {video.strerror}")

    def batches(self, work: Sequence[Work[Clip]]) -> list[Sequence[Work[Clip]]]:
        """Keep the clips of one source together, so that it is resolved once."""
        local = [each for each in work if isinstance(each.inputs, LocalFile)]
        by_source = defaultdict(list)
        for each in work:
            if isinstance(each.inputs, Link):
                by_source[each.inputs.url].append(each)
        size = min(REMOTE_BATCH, (len(work) - len(local)) // (BATCHES_PER_WORKER * self.workers()))
        remote: list[list[Work[Clip]]] = []
        for clips in by_source.values():
            if not remote or len(remote[-1]) >= size:
                remote.append([])
            remote[-1] += clips
        return [*batched(local, LOCAL_BATCH, strict=False), *remote]

    def workers(self) -> int:
        return self.settings.workers

    def attempts(self, clip_id: str) -> int:
        return 0 if clip_id in self.ingest.unlabelled_clips else self.settings.attempts

    @staticmethod
    def compute(
        batch: Sequence[Clip], shared: Access, context: Context
    ) -> Iterator[Result | Failure]:
        """A batch holds either local files or links."""
        yield from (_result(c.video, *c.window) for c in batch if isinstance(c, LocalFile))
        links = (clip for clip in batch if isinstance(clip, Link))
        for url, clips in groupby(links, lambda link: link.url):
            yield from _download(url, clips, shared, context)

    def is_intact(self, row: Row) -> bool:
        info, folder = row.entry.info, self.context.store.downloads
        return "file" not in info or has_size(folder / info["file"], info["size"])

    def notes(self) -> list[str]:
        return overlap_notes(self.ingest.clips_among(self.output.rows()))

    def cost(self, shared: Access) -> Cost:
        links = any(origin.url and not origin.path for origin in self._origins.values())
        return Cost(2, 700_000) if links else Cost(0.01, 500)


def _download(
    url: str, clips: Iterable[Link], access: Access, context: Context
) -> Iterator[Result | Failure]:
    """Yield the outcome of each clip of one source, fetching only what the store lacks."""
    from clipmill.tasks.download.fetch import Window, fetch
    from clipmill.tasks.download.kept import Keeper, receipt_key
    from clipmill.tasks.download.signed import signed_link

    def link_of(clip: Link) -> str | None:
        return signed_link(access.lists, clip.signed_clip, url) if clip.signed_clip else url

    store, settings = context.store, access.settings
    keeper = Keeper(store)
    for link, alike in groupby(clips, link_of):
        windows = [Window(*clip.window) for clip in alike]
        keys = [receipt_key(url, *window, settings.max_height) for window in windows]
        held = [None if context.force else Receipts(store).find(key) for key in keys]
        lacking = [window for window, receipt in zip(windows, held, strict=True) if not receipt]
        with (
            store.scratch() as scratch,
            closing(fetch(link or url, lacking, scratch, settings, stop_signal())) as new,
        ):
            for key, receipt in zip(keys, held, strict=True):
                if receipt:
                    yield row_of(receipt)
                elif link is None:
                    yield Failure(LIST_CHANGED, permanent=False, attempts=0)
                elif isinstance(fetched := next(new), ClipError):
                    yield Failure(fetched.reason, fetched.permanent, int(fetched.attempted))
                else:
                    yield row_of(keeper.keep(fetched, key))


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
