"""The output of the train stage."""

from clipmill.engine.output import JobOutput
from clipmill.tasks.train.examples import Selection
from clipmill.tasks.train.settings import TrainSettings

WEIGHTS_FILE, CARD_FILE = "model.safetensors", "model.json"


class TrainOutput(JobOutput):
    """Each model is a job, with its weights, its card, `history` and `learning_curve`."""

    settings: TrainSettings
    selection: Selection
    """The clips that each model learns from and is to be scored on."""
