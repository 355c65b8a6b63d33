"""The evaluate stage."""

from typing import Any

from clipmill.models.catalogue import MODELS
from clipmill.storage.fingerprints import digest, digest_table
from clipmill.tasks.evaluate.meteor import meteor_available
from clipmill.tasks.run import Run
from clipmill.tasks.stage import Cost, Job, JobStage
from clipmill.tasks.train.examples import Examples, examples_for
from clipmill.tasks.train.stage import trainable


def _examples(run: Run, model: str) -> Examples:
    examples = examples_for(run, model)
    assert examples is not None
    return examples


def _listed(run: Run, examples: Examples) -> dict[str, dict[str, int]]:
    """Count by task and split the clips that would be scored if every listed one were usable."""
    clips = run.table("ingest", "clips").query("not pretrain")
    eligible = {}
    if examples.classes:
        eligible["class"] = clips["label"].isin(examples.classes)
    if len(examples.captions):
        eligible["caption"] = clips["clip_id"].isin(run.table("ingest", "raw_captions")["clip_id"])
    return {
        task: {str(split): int(n) for split, n in clips["split"][rows].value_counts().items()}
        for task, rows in eligible.items()
    }


class Evaluate(JobStage):
    name = "evaluate"
    unit = "model"
    reads = ("train",)
    uses = ("evaluate",)
    tables = ("predictions", "metrics", "class_metrics")

    def jobs(self, run: Run) -> list[list[str]]:
        return [trainable(run)]

    def inputs(self, run: Run, name: str) -> dict[str, Any]:
        model, examples = run.bundle("train", name), _examples(run, name)
        inputs: dict[str, Any] = {
            "model": digest(model.digests),
            "clips": digest_table(examples.clips),
            "coverage": _listed(run, examples),
        }
        if MODELS[name].captions:
            inputs["captions"] = digest_table(examples.captions[["clip_id", "raw", "text"]])
            inputs |= run.settings.pick(*self.uses)
            inputs["evaluate.meteor"] &= meteor_available()
        return inputs

    def compute(self, run: Run, job: Job) -> None:
        from clipmill.tasks.evaluate.job import evaluate_model

        examples = _examples(run, job.name)
        evaluate_model(run, job, examples, _listed(run, examples))

    def cost(self, run: Run) -> Cost:
        return Cost(5, 10**5)
