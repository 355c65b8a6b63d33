"""Files from Hugging Face, each downloaded and verified once."""

import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from clipmill.storage.fingerprints import LENGTH, digest_file
from clipmill.tasks.errors import InputError
from clipmill.tasks.progress import log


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
        os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
        from huggingface_hub import hf_hub_download, try_to_load_from_cache

        # The hub's cache names each large file by its SHA-256.
        cached = try_to_load_from_cache(self.repository, self.name)
        if isinstance(cached, str) and Path(cached).resolve().name == self.sha256:
            return Path(cached)
        log.info("Fetching %s from huggingface.co/%s", self.name, self.repository)
        advice = f"Try again, or name a local file in {self.setting}."
        try:
            path = Path(hf_hub_download(self.repository, self.name))
        except Exception as error:  # the hub's client has no one base class for its failures
            raise InputError(
                f"Cannot download {self.name} from huggingface.co/{self.repository} "
                f"({type(error).__name__}). {advice}"
            ) from error
        if digest_file(path) != self.digest:
            with suppress(OSError):
                path.resolve().unlink()
            raise InputError(f"The downloaded {self.name} has the wrong checksum. {advice}")
        return path
