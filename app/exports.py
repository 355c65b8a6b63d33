"""Using an exported model from Python."""

import os
from collections.abc import Sequence
from pathlib import Path

from clipmill.engine.registry import load_registry
from clipmill.predict.exported import load
from clipmill.predict.predictor import Predictor


def load_model(
    folder: str | os.PathLike[str],
    *,
    models: Sequence[str] = (),
    device: str = "auto",
    plugins: str | Sequence[str | os.PathLike[str]] = (),
) -> Predictor:
    """Load what `clipmill export` wrote. Its `predict` takes files, links, folders and lists.

    An export never chooses code to run. If it needs plug-ins that are not installed, name them.
    """
    names = [plugins] if isinstance(plugins, str | os.PathLike) else plugins
    return load(Path(folder).expanduser(), load_registry(map(str, names)), models, device)
