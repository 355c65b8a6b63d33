"""The extractors that this process holds in memory. Importing this does not load torch."""

import gc
import sys
from typing import TYPE_CHECKING

from clipmill.engine.memory import return_free_memory

if TYPE_CHECKING:
    from clipmill.tasks.features.extractor import Extractor

extractors: dict[object, Extractor] = {}


def release() -> None:
    """Give the extractors' memory back to the system, so that training can use it."""
    if not extractors:
        return
    extractors.clear()
    gc.collect()
    sys.modules["torch"].cuda.empty_cache()
    return_free_memory()
