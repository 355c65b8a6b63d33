import os
import signal
import tempfile

import pytest

from support.project import Project

# Whatever Prefect is set up to do on this machine, the tests use their own, on loopback.
_prefect_home = tempfile.TemporaryDirectory(prefix="clipmill-tests-")
for name in [name for name in os.environ if name.startswith("PREFECT_")]:
    del os.environ[name]
os.environ.update(
    PREFECT_HOME=_prefect_home.name, PREFECT_SERVER_ANALYTICS_ENABLED="false", DO_NOT_TRACK="1"
)
# A shell starts a background job with SIGINT ignored, which the tested commands would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A project after its first run. Tests must leave it unchanged."""
    project = Project.create(tmp_path_factory.mktemp("finished"))
    project.run()
    return project


@pytest.fixture
def built(finished, tmp_path):
    """A copy of `finished` to change."""
    return finished.copy(tmp_path / "built")


@pytest.fixture
def fresh(tmp_path):
    """The same project before any run."""
    return Project.create(tmp_path / "fresh")
