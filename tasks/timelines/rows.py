"""The rows of the `timelines` table, from whole recordings."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import pyarrow as pa

from clipmill.engine.output import Failure
from clipmill.engine.stage import Result
from clipmill.media.errors import ClipError
from clipmill.media.sampling import clip_bounds
from clipmill.storage.fingerprints import digest
from clipmill.tasks.download.video_file import VideoFile
from clipmill.tasks.evaluate.timelines import SPAN
from clipmill.tasks.features.extractor import Extractor
from clipmill.tasks.features.loading import load_extractor
from clipmill.tasks.frames.settings import FrameSettings
from clipmill.tasks.predict.rows import load_model
from clipmill.tasks.predict.timeline import find_timelines
from clipmill.tasks.timelines.inputs import Classifiers
from clipmill.tasks.train.model import Model


class Reading(NamedTuple):
    """How `predict` reads a recording for a model. Models with the same share one pass."""

    window_seconds: float
    extractors: tuple[Extractor, ...]


def timeline_rows(
    videos: Sequence[VideoFile], shared: Classifiers, device: str
) -> Iterator[Result | Failure]:
    extractors = {
        each.backbone: load_extractor(each.source, each.spec, device, each.batch_size)
        for each in shared.backbones
    }
    passes = defaultdict(list)
    for trained in shared.classifiers:
        model = load_model(trained, device)
        own = tuple(extractors[layer.backbone] for layer in trained.layers if layer.backbone)
        if model.card.clip_seconds:
            passes[Reading(model.card.clip_seconds, own)].append(model)
    for video in videos:
        try:
            yield video.unless_changed(_row(video, passes, shared.frames))
        except ClipError as error:
            yield video.unless_changed(Failure(error.reason, error.permanent))


def _row(video: VideoFile, passes: dict[Reading, list[Model]], frames: FrameSettings) -> Result:
    if (bounds := clip_bounds(video.path, *video.window)) is None:
        raise ClipError("it has no timeline, since it is not a video")
    spans = []
    for (window_seconds, extractors), classifiers in passes.items():
        found = find_timelines(
            video.path,
            bounds,
            window_seconds=window_seconds,
            frames=frames,
            extractors=extractors,
            classifiers=classifiers,
        )
        spans += [{"model": name, **s._asdict()} for name, own in found.spans.items() for s in own]
    seconds = round(bounds[1], 3)
    values = {"seconds": pa.array([seconds]), "spans": pa.array([spans], pa.list_(SPAN))}
    return Result(values, digest(seconds, spans), {"seconds": seconds})
