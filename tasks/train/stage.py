"""The train stage."""

from dataclasses import asdict
from typing import Any

from clipmill.engine.run import PendingError, Run
from clipmill.engine.stage import Cost, Job, JobStage
from clipmill.models.catalogue import MODELS
from clipmill.storage.fingerprints import digest_table
from clipmill.tasks.train.examples import Examples, examples_for, layers_for
from clipmill.tasks.train.recipe import Recipe, recipe_for

PRETRAIN = "-pretrain"
WEIGHTS_FILE, CARD_FILE = "model.safetensors", "model.json"
NEEDS = {
    False: "A classifier needs usable training clips of at least two classes.",
    True: "A captioner needs training clips with captions (data.captions) that have vectors.",
}


def trainable(run: Run, *, pretrain: bool = False) -> list[str]:
    """Return the requested models that have something to learn, or may have once a plan is run."""
    clips = run.table("ingest", "clips")
    has_labels = not pretrain and clips["label"].nunique() > 1
    has_captions = (run.table("ingest", "raw_captions")["pretrain"] == pretrain).any()

    def can_learn(model: str) -> bool:
        if not (has_captions if MODELS[model].captions else has_labels):
            return False
        try:
            return not examples_for(run, model, pretrain=pretrain).clips.empty
        except PendingError:
            return True

    return list(filter(can_learn, dict.fromkeys(run.settings.train.models)))


def _lesson(run: Run, job: str) -> tuple[str, Examples, Recipe]:
    model = job.removesuffix(PRETRAIN)
    examples = examples_for(run, model, pretrain=job != model)
    clips = int((examples.clips["split"] == "train").sum())
    recipe = recipe_for(model, run.settings.train, clips)
    return model, examples.within(["train", "validate"]), recipe


def _pretraining(run: Run, job: str) -> str | None:
    """Return the job whose weights this one starts from."""
    return job + PRETRAIN if job in trainable(run, pretrain=True) else None


class Train(JobStage):
    name = "train"
    version = 3
    unit = "model"
    reads = ("features", "balance", "vocabulary")
    uses = ("train.models", "train.model", *(f"train.{name}" for name in asdict(Recipe())))
    tables = ("history",)
    needs_all_clips = True

    def prepare(self, run: Run) -> None:
        for model in run.settings.train.models:
            layers_for(run, model)

    def jobs(self, run: Run) -> list[list[str]]:
        self.prepare(run)
        models = trainable(run)
        return [list(filter(None, (_pretraining(run, model) for model in models))), models]

    def inputs(self, run: Run, name: str) -> dict[str, Any]:
        model, examples, recipe = _lesson(run, name)
        inputs: dict[str, Any] = {
            "clips": digest_table(examples.clips[["clip_id", "split", "key"]]),
            "labels": digest_table(examples.clips[["class_id", "weight", "copies"]]),
            "classes": examples.classes,
            **{f"train.{setting}": value for setting, value in asdict(recipe).items()},
        }
        if MODELS[model].captions:
            inputs["captions"] = digest_table(examples.lessons()[["clip_id", "text"]])
            inputs["vocabulary"] = run.digest("vocabulary", "vocabulary")
        if start := _pretraining(run, name):
            inputs["pre-training"] = run.bundle(self.name, start).digests[WEIGHTS_FILE]
        return inputs

    def compute(self, run: Run, job: Job) -> None:
        from clipmill.tasks.train.job import train_model

        start = _pretraining(run, job.name)
        weights = run.bundle(self.name, start).folder / WEIGHTS_FILE if start else None
        train_model(run, job, *_lesson(run, job.name), weights)

    def notes(self, run: Run) -> list[str]:
        notes, trained = [], trainable(run)
        for captions, need in NEEDS.items():
            asked = (m for m in run.settings.train.models if MODELS[m].captions == captions)
            if skipped := [model for model in asked if model not in trained]:
                notes.append(f"Not trained: {', '.join(skipped)}. {need}")
        splits = {model: examples_for(run, model).clips["split"] for model in trained}
        if blind := [model for model in trained if "validate" not in set(splits[model])]:
            notes.append(f"No usable clip validates {', '.join(blind)}, so the last epoch is kept.")
        return notes

    def cost(self, run: Run) -> Cost:
        return Cost(5 + len(run.table("ingest", "clips")) / 30, 50 * 10**6)
