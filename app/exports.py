"""Using an exported model from Python."""

import os
from collections.abc import Sequence
from pathlib import Path

from clipmill.predict.exported import load
from clipmill.predict.predictor import Predictor


def load_model(
    folder: str | os.PathLike[str], *, models: Sequence[str] = (), device: str = "auto"
) -> Predictor:
    """Load what `clipmill export` wrote. Its `predict` takes files or links."""
    return load(Path(folder).expanduser(), models, device)
