import pytest

from support.project import CLIP_SETTINGS, Project

SHORT_BANK = ["a man is talking", "a cartoon", "a green field", "words on a screen"]


@pytest.fixture(scope="package", autouse=True)
def short_bank():
    """Embedding the whole bank would take seconds for each index."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("clipmill.search.space.query_bank", lambda: SHORT_BANK)
        patch.setattr("clipmill.tasks.evaluate.job.query_bank", lambda: SHORT_BANK)
        yield


@pytest.fixture(scope="session")
def extracted(tmp_path_factory):
    """A project with CLIP's features, and nothing trained. Tests must leave its data unchanged."""
    project = Project.create(tmp_path_factory.mktemp("extracted"))
    project.configure(CLIP_SETTINGS)
    project.run("features")
    return project


@pytest.fixture
def project(extracted, tmp_path):
    """A copy of `extracted` to change."""
    return extracted.copy(tmp_path / "project")
