"""The evaluate stage."""

from typing import Any

from clipmill.engine.run import Run
from clipmill.engine.stage import Cost, Job, JobStage
from clipmill.models.catalogue import MODELS
from clipmill.storage.fingerprints import digest, digest_table
from clipmill.tasks.evaluate.meteor import meteor_available
from clipmill.tasks.train.examples import Examples, examples_for
from clipmill.tasks.train.stage import trainable

HELD_OUT = ("validate", "test")
CHANGES = {"class": ["drop", "label"], "caption": ["drop", "caption"]}  # that can move its score


def _coverage(run: Run, examples: Examples) -> dict[str, dict[str, dict[str, int]]]:
    """Count by task and split the clips that are listed for it, and those with a correction."""
    clips = run.table("ingest", "clips").query("not pretrain")
    fixes = run.table("ingest", "corrections")
    eligible = {}
    if examples.classes:
        eligible["class"] = clips["label"].isin(examples.classes)
    if len(examples.captions):
        eligible["caption"] = clips["clip_id"].isin(run.table("ingest", "raw_captions")["clip_id"])

    def count(task: str, split: str) -> dict[str, int]:
        corrected = fixes[(fixes["split"] == split) & fixes["change"].isin(CHANGES[task])]
        listed = int((clips["split"][eligible[task]] == split).sum())
        return {"listed": listed, "corrected": corrected["clip_id"].nunique()}

    return {task: {split: count(task, split) for split in HELD_OUT} for task in eligible}


class Evaluate(JobStage):
    name = "evaluate"
    version = 2
    unit = "model"
    reads = ("train",)
    uses = ("evaluate",)
    tables = ("predictions", "metrics", "class_metrics")

    def jobs(self, run: Run) -> list[list[str]]:
        return [trainable(run)]

    def inputs(self, run: Run, name: str) -> dict[str, Any]:
        model, examples = run.bundle("train", name), examples_for(run, name)
        inputs: dict[str, Any] = {
            "model": digest(model.digests),
            "clips": digest_table(examples.clips),
            "coverage": _coverage(run, examples),
        }
        if MODELS[name].captions:
            inputs["captions"] = digest_table(examples.captions[["clip_id", "raw", "text"]])
            inputs |= run.settings.pick(*self.uses)
            inputs["evaluate.meteor"] &= meteor_available()
        return inputs

    def compute(self, run: Run, job: Job) -> None:
        from clipmill.tasks.evaluate.job import evaluate_model

        examples = examples_for(run, job.name)
        evaluate_model(run, job, examples, _coverage(run, examples))

    def cost(self, run: Run) -> Cost:
        return Cost(5, 10**5)
