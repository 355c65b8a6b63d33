"""Fetching weights, from a stand-in for Hugging Face on loopback."""

import hashlib
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from unittest import mock

import pytest
from huggingface_hub import constants, hf_hub_download
from pydantic import TypeAdapter

from clipmill.engine import hub as fetching
from clipmill.engine.errors import InputError
from clipmill.engine.hub import HubFile, find_file
from clipmill.storage.atomic import read_json, write_json
from clipmill.storage.store import Store
from clipmill.tasks.features.settings import FeatureSettings
from clipmill.tasks.features.sources import Source, extractions, pin

FIRST, SECOND, NAME, WEIGHTS = "1" * 40, "2" * 40, "model.safetensors", b"weights"
FILE = HubFile("some/model", NAME, hashlib.sha256(WEIGHTS).hexdigest(), "features.weights", FIRST)


@dataclass
class Hub:
    cache: Path
    commits: dict = field(default_factory=lambda: {FIRST: {NAME: WEIGHTS}})
    """The files of each commit. The last is the main branch."""
    mirror: bool = False
    """Serve only the main branch, and explain no error."""
    failing: dict = field(default_factory=dict)
    """The status with which to answer for a file."""
    garbling: bool = False
    requests: list = field(default_factory=list)

    def answer(self, revision, name):
        commit = list(self.commits)[-1] if revision == "main" else revision
        if name in self.failing:
            return self.failing[name], {}, b""
        if self.mirror and (revision != "main" or name not in self.commits[commit]):
            return 404, {}, b""
        if name not in self.commits[commit]:
            return 404, {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit}, b""
        body = self.commits[commit][name]
        headers = {"X-Repo-Commit": commit, "ETag": hashlib.sha256(body).hexdigest()}
        return 200, headers, body.upper() if self.garbling else body

    def files(self):
        return {path: path.read_bytes() for path in self.cache.rglob("*") if path.is_file()}


@pytest.fixture
def hub(tmp_path, monkeypatch):
    site = Hub(tmp_path / "shared")

    class Handler(BaseHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_HEAD(self):
            revision, name = self.path.partition("/resolve/")[2].split("/", 1)
            site.requests.append((self.command, revision, name))
            status, headers, body = site.answer(revision, name)
            self.send_response(status)
            for header in (headers | {"Content-Length": len(body)}).items():
                self.send_header(*header)
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        address = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(site.cache))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", constants.DEFAULT_ETAG_TIMEOUT)
        monkeypatch.setattr("huggingface_hub.utils._http.time", mock.Mock())  # Retries do not wait.
        monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "own"))
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield site
        server.shutdown()


@pytest.mark.parametrize("layout", ["blobs", "xet", "no links"])
def test_a_later_process_neither_hashes_nor_asks_again(hub, layout, monkeypatch):
    path = Path(hf_hub_download(FILE.repository, NAME))
    if layout == "xet":
        blob = path.resolve()
        blob.symlink_to(blob.rename(hub.cache / ("e" * 64)))
    elif layout == "no links":
        path.resolve().replace(path)
    hub.requests.clear()
    assert FILE.fetch() == path
    fetching._remembered_checksum.cache_clear()
    monkeypatch.setattr(fetching, "sha256_file", None)
    assert FILE.fetch() == path
    assert hub.requests == []


def test_the_pinned_commit_is_fetched_though_main_has_moved(hub):
    hub.commits[SECOND] = {NAME: b"retrained"}
    hf_hub_download(FILE.repository, NAME)
    theirs = hub.files()
    assert FILE.fetch().read_bytes() == WEIGHTS
    assert theirs.items() <= hub.files().items()


def test_a_mirror_with_only_the_main_branch_will_do(hub):
    hub.mirror, hub.commits[SECOND] = True, {NAME: WEIGHTS}
    assert FILE.fetch().read_bytes() == WEIGHTS


def test_a_damaged_download_is_refused_and_left_in_the_shared_cache(hub):
    hub.garbling = True
    with pytest.raises(InputError, match="wrong checksum"):
        FILE.fetch()
    hub.garbling, before = False, hub.files()
    assert FILE.fetch().read_bytes() == WEIGHTS
    assert hub.files() == before
    hub.requests.clear()
    assert FILE.fetch().read_bytes() == WEIGHTS
    assert hub.requests == []


def test_a_file_that_changes_after_it_was_checked_is_noticed(hub):
    FILE.fetch().write_bytes(b"cut")
    assert FILE.fetch().read_bytes() == WEIGHTS


def test_fetching_needs_no_cache_of_its_own(hub, tmp_path):
    (tmp_path / "own").touch()
    assert FILE.fetch().read_bytes() == WEIGHTS


@pytest.mark.parametrize("mirror", [False, True])
def test_only_a_missing_file_leads_to_the_next_name(hub, mirror):
    hub.mirror = mirror
    assert find_file(FILE.repository, ["absent.bin", NAME], FILE.setting) == FILE
    with pytest.raises(InputError, match=r"has none of absent\.bin"):
        find_file(FILE.repository, ["absent.bin"], FILE.setting)


@pytest.mark.parametrize("status", [403, 429, 503])
def test_an_outage_is_not_a_missing_file(hub, status):
    hub.commits[FIRST]["other.bin"], hub.failing[NAME] = b"other", status
    with pytest.raises(InputError, match=f"HTTP {status}.*Try again later"):
        find_file(FILE.repository, [NAME, "other.bin"], FILE.setting)
    assert {name for _, _, name in hub.requests} == {NAME}


def test_a_workspace_pins_the_commit_and_reads_a_pin_without_one(hub, tmp_path):
    store, settings = Store(tmp_path / "ws"), FeatureSettings(backbone=["resnet18.a1_in1k"])
    pin(*extractions(settings, store).values(), store)
    source = extractions(settings, store)["resnet18.a1_in1k"].source
    assert source.weights == FILE._replace(repository="timm/resnet18.a1_in1k")

    hub.commits[SECOND] = {NAME: b"retrained"}
    hf_hub_download(source.weights.repository, NAME)
    hub.requests.clear()
    (record,) = (store.root / "backbones").iterdir()
    write_json(record, read_json(record)[:3])
    pinned = extractions(settings, store)["resnet18.a1_in1k"].source
    exported = TypeAdapter(Source).validate_python(
        vars(source) | {"weights": [*source.weights[:4]]}
    )
    assert pinned.file().read_bytes() == exported.file().read_bytes() == WEIGHTS
    assert hub.requests == []


def test_a_timeout_of_decades_does_not_stop_a_download(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 1_500_000_000)
    assert find_file(FILE.repository, [NAME], FILE.setting).sha256 == FILE.sha256
