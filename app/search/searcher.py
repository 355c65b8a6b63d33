"""Searching what a workspace's last run has published."""

from functools import cached_property
from pathlib import Path

import pandas as pd
import torch
from torch import Tensor

from clipmill.engine.errors import InputError
from clipmill.engine.request import Request
from clipmill.media.errors import ClipError
from clipmill.media.sampling import sample
from clipmill.models.matching import mean_vectors
from clipmill.search.choice import choose_space
from clipmill.search.collection import Collection, Rows
from clipmill.search.index import VERSION, Index, open_index
from clipmill.search.space import ClipSpace, Space
from clipmill.storage.bundles import Bundles
from clipmill.storage.fingerprints import digest, signature
from clipmill.tasks.features.loading import load_extractor
from clipmill.tasks.frames.settings import FrameSettings
from clipmill.tasks.ingest.link_secrets import public_link


class Searcher:
    def __init__(self, request: Request) -> None:
        self._request = request
        stages = [node.name for node in request.graph.needed_for(["train"])]
        self._records = [request.views(stage).record_path(stage) for stage in stages]
        self._loaded = self._signatures()
        self._collection = Collection(request)

    def is_current(self) -> bool:
        """Return whether the published clips, features and models are still those it loaded."""
        return self._signatures() == self._loaded

    def _signatures(self) -> list[str]:
        return [signature(path) for path in self._records if path.exists()]

    @torch.no_grad()
    def by_text(self, text: str, top: int, split: str | None) -> pd.DataFrame:
        among = self._collection.rows_of(split)
        assert isinstance(self._space, ClipSpace)
        return self._rank(self._space.queries([text])[0], among, top, is_text=True)

    @torch.no_grad()
    def by_example(self, like: str, top: int, split: str | None) -> pd.DataFrame:
        among, clip_ids = self._collection.rows_of(split), self._collection.clip_ids
        if like in clip_ids:
            frames = self._index.frames[[clip_ids.get_loc(like)]].float()
        else:
            frames = self._space.frames(self._features_of_file(like)[None])
        return self._rank(mean_vectors(frames)[0], among, top, is_text=False)

    def _rank(self, query: Tensor, among: Rows, top: int, *, is_text: bool) -> pd.DataFrame:
        hits = self._index.search(query, torch.from_numpy(among), top, is_text=is_text)
        return pd.DataFrame(
            {
                "clip_id": self._collection.clip_ids[hits.rows],
                "score": hits.scores.astype(float),
                "seconds": hits.seconds + self._collection.offsets[hits.rows],
            }
        )

    @cached_property
    def _space(self) -> Space:
        return choose_space(self._request, self._collection)

    @cached_property
    def _index(self) -> Index:
        collection = self._collection
        key = digest(VERSION, collection.digest, self._space.key)
        return open_index(Bundles(self._request.store, "search"), key, collection, self._space)

    def _features_of_file(self, name: str) -> Tensor:
        path, frames = Path(name), self._request.settings.of(FrameSettings)
        if not (name and path.exists()):
            raise InputError(f"{public_link(name)!r} is neither a clip with features nor a file.")
        try:
            pixels = sample(path, None, None, count=frames.count, size=frames.size).pixels
        except ClipError as error:
            raise InputError(f"{name} cannot be searched for: {error.reason}.") from None
        backbone, device = self._collection.extraction, self._request.settings.device
        extractor = load_extractor(backbone.source, backbone.spec, device, backbone.batch_size)
        (layer,) = self._collection.features.names
        return torch.from_numpy(next(extractor.extract([pixels]))[layer])
