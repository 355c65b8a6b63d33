"""The output of the evaluate stage."""

from clipmill.engine.output import JobOutput
from clipmill.tasks.evaluate.settings import EvaluateSettings


class EvaluateOutput(JobOutput):
    """Each model is a job, with its `predictions`, `metrics` and `class_metrics`."""

    settings: EvaluateSettings
