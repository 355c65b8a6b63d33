"""The stages, in the order in which they run."""

from collections.abc import Sequence

from clipmill.engine.errors import InputError
from clipmill.engine.stage import Stage
from clipmill.tasks.audit.stage import Audit
from clipmill.tasks.balance.stage import Balance
from clipmill.tasks.captions.stage import Captions
from clipmill.tasks.download.stage import Download
from clipmill.tasks.evaluate.stage import Evaluate
from clipmill.tasks.features.stage import Features
from clipmill.tasks.frames.stage import Frames
from clipmill.tasks.ingest.stage import Ingest
from clipmill.tasks.report.stage import Report
from clipmill.tasks.train.stage import Train
from clipmill.tasks.vocabulary.stage import Vocabulary

STAGES: dict[str, Stage] = {
    stage.name: stage
    for stage in (
        Ingest(),
        Download(),
        Frames(),
        Captions(),
        Vocabulary(),
        Balance(),
        Features(),
        Audit(),
        Train(),
        Evaluate(),
        Report(),
    )
}


def needed_for(names: Sequence[str]) -> list[Stage]:
    """Return the named stages (all, if none is named) and those they need, in running order."""
    for name in names:
        if name not in STAGES:
            raise InputError(f"There is no stage {name!r}. The stages are {', '.join(STAGES)}.")
    needed = set(names or STAGES)
    for stage in reversed(STAGES.values()):
        if stage.name in needed:
            needed.update(stage.reads)
    return [stage for stage in STAGES.values() if stage.name in needed]
