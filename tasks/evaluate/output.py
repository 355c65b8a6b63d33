"""The output of the evaluate stage."""

import pandas as pd

from clipmill.engine.output import File, JobOutput
from clipmill.tasks.evaluate.settings import EvaluateSettings


class EvaluateOutput(JobOutput):
    """Each model is a job, with its `predictions`, `metrics` and `class_metrics`."""

    settings: EvaluateSettings

    def metrics(self) -> pd.DataFrame | None:
        """Return the metrics of all models, if any is trained."""
        files = self.files("metrics.parquet").values()
        return pd.concat(map(File.read_table, files)) if files else None
