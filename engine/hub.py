"""Files from Hugging Face, each downloaded and verified once.

Other programs share the hub's cache, so nothing in it is deleted or replaced. Its names prove
nothing about a file's content, so checksums are remembered in a cache of clipmill's own.
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from clipmill.engine.errors import InputError
from clipmill.engine.progress import log
from clipmill.storage.atomic import read_json, write_json
from clipmill.storage.fingerprints import LENGTH, digest, sha256_file, signature

os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")  # read when the hub's client is imported
FORBIDDEN, NOT_FOUND = 403, 404
MAX_TIMEOUT_SECONDS = 24 * 3600


class HubFile(NamedTuple):
    repository: str
    name: str
    sha256: str
    setting: str  # the one that names a local file instead
    revision: str = "main"  # the commit that holds it, where that is known

    @property
    def digest(self) -> str:
        """What `digest_file` gives for it, known without having it."""
        return self.sha256[:LENGTH]

    def fetch(self) -> Path:
        rejected = []
        for path in self._copies():
            if _checksum(path) == self.sha256:
                return path
            rejected.append(path)
        path = self._download(None)
        if path in rejected:  # The client gave its cached copy, which may be damaged.
            path = self._download(_own_cache() / "hub")
        if _checksum(path) != self.sha256:
            raise InputError(
                f"{self.name} from huggingface.co/{self.repository} has the wrong checksum: it "
                f"was damaged on the way, or has changed there. {_advice(self.setting)}"
            )
        return path

    def _copies(self) -> Iterator[Path]:
        """Yield the file as each cached revision has it, beginning with the pinned one."""
        from huggingface_hub.constants import HF_HUB_CACHE

        for root in Path(HF_HUB_CACHE).expanduser().resolve(), _own_cache() / "hub":
            snapshots = root.glob(f"models--{self.repository.replace('/', '--')}/snapshots/*")
            ordered = sorted(snapshots, key=lambda snapshot: snapshot.name != self.revision)
            yield from filter(Path.is_file, (snapshot / self.name for snapshot in ordered))

    def _download(self, folder: Path | None) -> Path:
        try:
            return _download(self.repository, self.name, self.revision, self.setting, folder)
        except _DownloadError as error:
            # A mirror may serve only the main branch. The checksum tells if the file is the same.
            if self.revision == "main" or error.status not in (FORBIDDEN, NOT_FOUND):
                raise
        return _download(self.repository, self.name, "main", self.setting, folder)


def find_file(repository: str, names: Sequence[str], setting: str) -> HubFile:
    """Return the first of these files that is cached, or else that the repository has."""
    from huggingface_hub import try_to_load_from_cache

    def pinned(name: str, path: Path) -> HubFile:
        snapshot = path.parents[name.count("/")]
        return HubFile(repository, name, _checksum(path), setting, snapshot.name)

    for name in names:
        if isinstance(cached := try_to_load_from_cache(repository, name), str):
            return pinned(name, Path(cached))
    for name in names:
        try:
            return pinned(name, _download(repository, name, "main", setting, None))
        except _DownloadError as error:
            if error.status != NOT_FOUND:
                raise
    raise InputError(
        f"huggingface.co/{repository} has none of {', '.join(names)}. "
        f"Name a local file in {setting}."
    )


class _DownloadError(InputError):
    status: int | None = None  # It is None if the hub gave no answer.


def _download(repository: str, name: str, revision: str, setting: str, folder: Path | None) -> Path:
    """Download into the shared cache or, afresh, into a `folder` of clipmill's own."""
    from huggingface_hub import constants, hf_hub_download

    # Users of a mirror set this to decades, which overflows the timer of the hub's HTTP client.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, MAX_TIMEOUT_SECONDS)
    log.info("Fetching %s from huggingface.co/%s", name, repository)
    try:
        path = hf_hub_download(
            repository, name, revision=revision, cache_dir=folder, force_download=bool(folder)
        )
    except Exception as error:  # the hub's client has no one base class for its failures
        # The client reports an outage, and a mirror's plain 404, as a file missing from the cache.
        answers = (getattr(link, "response", None) for link in (error, error.__cause__))
        status = next((answer.status_code for answer in answers if answer is not None), None)
        reason = getattr(error, "strerror", None) or type(error.__cause__ or error).__name__
        failure = _DownloadError(
            f"Cannot download {name} from huggingface.co/{repository} "
            f"({f'HTTP {status}' if status else reason}). {_advice(setting)}"
        )
        failure.status = status
        raise failure from error
    return Path(path)


def _advice(setting: str) -> str:
    return f"Try again later, or name a local file in {setting}."


def _own_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "clipmill")


def _checksum(path: Path) -> str:
    return _remembered_checksum(path.resolve(), signature(path))


@cache
def _remembered_checksum(path: Path, version: str) -> str:
    record = _own_cache() / "checksums" / f"{digest(str(path), version)}.json"
    with suppress(OSError):
        if isinstance(known := read_json(record), str):
            return known
    checksum = sha256_file(path)
    with suppress(OSError):  # Without a home to write to, each process reads the file once.
        write_json(record, checksum)
    return checksum
