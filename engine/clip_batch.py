"""The task that computes a batch of clips into shards, here or on a worker."""

import time
from collections.abc import Generator, Sequence
from contextlib import suppress
from typing import Any

from clipmill.engine import progress
from clipmill.engine.output import Failure
from clipmill.engine.stage import ClipStage, Context, Result, Work
from clipmill.engine.stopping import StoppedError, check_stop, interruptible
from clipmill.storage.shards import Entry, Row, Shards

type Outcomes = dict[str, Row | Failure]
"""By key."""


def compute_batch(
    stage: type[ClipStage[Any, Any]], batch: Sequence[Work[Any]], shared: object, context: Context
) -> Outcomes:
    def compute() -> Generator[Result | Failure]:
        for result in stage.compute([work.inputs for work in batch], shared, context):
            yield result
            check_stop()

    outcomes: Outcomes = {}
    # On a stop the shard still closes, which keeps the finished clips.
    with Shards(context.store, stage.name).writer() as writer, suppress(StoppedError):
        for work, result in zip(batch, interruptible(compute()), strict=True):
            if isinstance(result, Failure):
                outcomes[work.key] = result
            else:
                entry = Entry(work.clip_id, work.key, result.digest, time.time_ns(), result.info)
                writer.add(entry, result.table(work.clip_id))
            progress.advance(stage.name)
    check_stop()
    return outcomes | {row.entry.key: row for shard in writer.written for row in shard.rows()}
