"""Read a clip's signed link from the user's list, since no checkpoint stores its secrets."""

import threading
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from clipmill.engine.errors import InputError
from clipmill.storage.fingerprints import signature
from clipmill.tasks.ingest.lists import ListReader
from clipmill.tasks.ingest.settings import DataSettings

_lock = threading.Lock()


def signed_link(settings: DataSettings, clip_id: str, url: str) -> str | None:
    """Return the link as it is signed now, or None if the lists no longer have it."""
    as_json = settings.model_dump_json()  # which a cache can take as its key
    for path in filter(Path.is_file, settings.lists):
        with _lock, suppress(InputError, OSError):  # The list may be half written.
            if link := _links(path, signature(path), as_json).get((clip_id, url)):
                return link
    return None


@lru_cache(maxsize=16)
def _links(path: Path, _signature: str, settings: str) -> dict[tuple[str, str | None], str | None]:
    clips = ListReader(DataSettings.model_validate_json(settings), []).read(path).clips
    return {(clip.clip_id, clip.url): clip.link for clip in clips}
