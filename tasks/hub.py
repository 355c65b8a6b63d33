"""Files from Hugging Face, each downloaded and verified once."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from clipmill.storage.fingerprints import LENGTH, sha256_file
from clipmill.tasks.errors import InputError
from clipmill.tasks.progress import log

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # read when the hub's client is imported
ADVICE = "Try again, or name a local file in {}."


class HubFile(NamedTuple):
    repository: str
    name: str
    sha256: str
    setting: str  # the one that names a local file instead

    @property
    def digest(self) -> str:
        """What `digest_file` gives for it, known without having it."""
        return self.sha256[:LENGTH]

    def fetch(self) -> Path:
        # The hub's cache names each large file by its SHA-256.
        cached = _cached(self.repository, self.name)
        if cached and cached.resolve().name == self.sha256:
            return cached
        path = _download(self.repository, [self.name], self.setting)
        if sha256_file(path) != self.sha256:
            with suppress(OSError):
                path.resolve().unlink()
            advice = ADVICE.format(self.setting)
            raise InputError(f"The downloaded {self.name} has the wrong checksum. {advice}")
        return path


def find_file(repository: str, names: Sequence[str], setting: str) -> HubFile:
    """Return the first of these files that the repository has."""
    cached = filter(None, (_cached(repository, name) for name in names))
    path = next(cached, None) or _download(repository, names, setting)
    return HubFile(repository, path.name, sha256_file(path), setting)


def _cached(repository: str, name: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache

    path = try_to_load_from_cache(repository, name)
    return Path(path) if isinstance(path, str) else None


def _download(repository: str, names: Sequence[str], setting: str) -> Path:
    from huggingface_hub import hf_hub_download

    log.info("Fetching from huggingface.co/%s", repository)
    errors = []
    for name in names:
        try:
            return Path(hf_hub_download(repository, name))
        except Exception as error:  # the hub's client has no one base class for its failures
            errors.append(error)
    raise InputError(
        f"Cannot download {names[0]} from huggingface.co/{repository} "
        f"({type(errors[0]).__name__}). {ADVICE.format(setting)}"
    ) from errors[0]
