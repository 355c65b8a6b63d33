"""Reading a workspace from Python."""

import os
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import groupby, islice
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from clipmill.comparison.runs import all_runs
from clipmill.engine.errors import InputError
from clipmill.engine.graph import FAILURES
from clipmill.engine.keys import SEPARATOR
from clipmill.engine.planner import plan
from clipmill.engine.published import Published
from clipmill.engine.request import Request
from clipmill.models.catalogue import EMBEDDING
from clipmill.search.query import check_query
from clipmill.storage.leases import Lease
from clipmill.storage.shards import Row
from clipmill.tasks.balance.leaks import held_out_copies
from clipmill.tasks.features.arrays import StoredLayers
from clipmill.tasks.features.settings import FeatureSettings
from clipmill.tasks.frames.arrays import read_frames

if TYPE_CHECKING:
    from clipmill.comparison.comparison import Comparison
    from clipmill.search.searcher import Searcher
    from clipmill.tasks.train.dataset import ClipDataset


class OutdatedWarning(UserWarning):
    """A table is whole, but its inputs or settings have changed since it was made."""


class _Index(NamedTuple):
    """What a per-clip stage has published."""

    version: int
    rows: dict[str, Row]
    inputs: dict[str, Any]
    folder: Path


class Workspace:
    """The tables of a workspace, as its clipmill.toml describes them.

    `overrides` reads what a run with those `--set` values made, as in `{"frames.count": 5}`.
    """

    def __init__(
        self, path: str | os.PathLike[str], overrides: Mapping[str, Any] | None = None
    ) -> None:
        self._request = Request(Path(path), overrides=overrides)
        self._published = Published(self._request)
        self._checked: set[str] = set()
        self._indexes: dict[str, _Index] = {}
        self._searcher: Searcher | None = None

    def table(self, name: str) -> pd.DataFrame:
        """Read a whole table into memory. For the features of a large dataset, use `batches`."""
        table = self._published.table(name)
        self._warn_if_outdated(name)
        return table

    def path(self, name: str) -> Path:
        """Return a table's Parquet folder. It stays as it is while later runs publish new ones."""
        path = self._published.path(name)
        self._warn_if_outdated(name)
        return path

    def frames(self, clip_id: str) -> NDArray[np.uint8]:
        """Return a clip's RGB frames as [frames, size, size, 3]."""
        return next(read_frames([self._row("frames", clip_id)])).copy()

    def features(self, clip_id: str, layer: str = EMBEDDING) -> NDArray[np.float16]:
        """Return [frames, 4096] for "fc7", or [frames, 7, 7, 512] for "pool5".

        A timm backbone's layer has its name. The default is each backbone's last, side by side.
        """
        self._row("features", clip_id)
        return next(self._stored(layer).read([clip_id])).copy()

    def batches(
        self, layer: str = EMBEDDING, size: int = 64
    ) -> Iterator[tuple[list[str], NDArray[np.float16]]]:
        """Yield all clips in id order, as ids with [clips, frames, ...], at most `size` at once."""
        index = self._index("features")
        _lease = Lease(index.folder)  # held until this generator ends
        clips = zip(index.rows, self._stored(layer).read(list(index.rows)), strict=True)
        for _, alike in groupby(clips, lambda clip: len(clip[1])):  # images have one frame
            while batch := dict(islice(alike, size)):
                yield list(batch), np.stack(list(batch.values()))

    def dataset(self, split: str, layer: str = EMBEDDING, *, captions: bool = False) -> ClipDataset:
        """Return a torch Dataset with an item for each clip of a split, or for each caption."""
        from clipmill.tasks.train.dataset import ClipDataset

        texts = self.table("captions") if captions else None
        clips, index = self.table("clips"), self._index("features")
        copies = held_out_copies(clips, self._published.rows("frames"))
        features = self._stored(layer).only(index.rows.keys() - copies.keys())
        return ClipDataset(clips, split, features, texts, Lease(index.folder))

    def predict(
        self,
        *videos: str | os.PathLike[str],
        models: Sequence[str] = (),
        window: float | None = None,
        precision: float | None = None,
        out: str | os.PathLike[str] | None = None,
        rate: float | None = None,
    ) -> list[dict[str, Any]]:
        """Return an answer for each video of these files, links, folders and lists.

        `Predictor.predict` describes the answers and the options.
        """
        from clipmill.predict.trained import trained_predictor

        predictor = trained_predictor(self._request, models)
        return predictor.predict(*videos, window=window, precision=precision, out=out, rate=rate)

    def search(
        self,
        text: str | None = None,
        top: int = 10,
        split: str | None = None,
        *,
        like: str | os.PathLike[str] | None = None,
    ) -> pd.DataFrame:
        """Return the clips that best match a text, or that are most `like` a clip or a file.

        The columns are `clip_id`, `score` and `seconds`, the best moment in the clip's video.
        The first call loads an index, which later calls reuse until a run has changed it.
        """
        check_query(self._request.settings.of(FeatureSettings), text, like, top)
        from clipmill.search.searcher import Searcher

        if self._searcher is None or not self._searcher.is_current():
            self._searcher = Searcher(self._request)
            self._warn_if_outdated("features")
        if like is not None:
            return self._searcher.by_example(os.fspath(like), top, split)
        return self._searcher.by_text(str(text), top, split)

    def export(self, folder: str | os.PathLike[str], models: Sequence[str] = ()) -> list[str]:
        """Write the models that `predict` uses into a new folder, and return their names."""
        from clipmill.predict.exported import export
        from clipmill.predict.trained import trained_predictor

        predictor = trained_predictor(self._request, models)
        export(predictor, Path(folder).expanduser())
        self._warn_if_outdated("history", "These models predate the latest changes.")
        return list(predictor.folders)

    def runs(self) -> pd.DataFrame:
        """List the runs, trials among them, oldest first."""
        return pd.DataFrame([run.describe() for run in all_runs(self._request.store)])

    def compare(self, *runs: int | str, split: str | None = None) -> Comparison:
        """Compare two runs or, with none named, the last two whose results differ."""
        from clipmill.comparison.comparison import compare

        return compare(self._request.store, runs, split)

    def outdated(self, *stages: str) -> list[str]:
        """Name the stages, of these and those that they need, which a run would change."""
        request = Request(
            self._request.store.workspace, stages, self._request.overrides, retry="none"
        )
        return [name for name, stage in plan(request).items() if not stage.current]

    def _warn_if_outdated(self, table: str, problem: str = "") -> None:
        stage = self._published.owners[table]
        if stage != FAILURES and stage not in self._checked:
            self._checked.add(stage)
            with suppress(InputError):  # a workspace can be read far from its input files
                if stage in self.outdated(stage):
                    problem = problem or f"The {table} table is outdated."
                    message = f"{problem} `clipmill run` brings the workspace up to date."
                    warnings.warn(message, OutdatedWarning, stacklevel=3)

    def _index(self, stage: str) -> _Index:
        record = self._published.views(stage).record_path(stage)
        version = record.stat().st_mtime_ns if record.exists() else 0
        if stage not in self._indexes or self._indexes[stage].version != version:
            inputs = self._published.record(stage)["state"]["inputs"]
            rows, folder = self._published.rows(stage), self._published.path(stage)
            self._indexes[stage] = _Index(version, rows, inputs, folder)
            self._warn_if_outdated(stage)
        return self._indexes[stage]

    def _row(self, stage: str, clip_id: str) -> Row:
        rows = self._index(stage).rows
        if clip_id not in rows:
            raise KeyError(f"{clip_id!r} has no {stage}: see the clips and failures tables.")
        return rows[clip_id]

    def _stored(self, name: str) -> StoredLayers:
        """Go by the published backbones, which the settings may have moved on from."""
        index = self._index("features")
        backbones = index.inputs["features.backbone"].split(SEPARATOR)
        layers = self._request.settings.of(FeatureSettings).layers(backbones)
        if name not in layers:
            raise InputError(f"There is no layer {name!r}. The layers are {', '.join(layers)}.")
        return StoredLayers(layers[name], [index.rows] * len(layers[name]))
