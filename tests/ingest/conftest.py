import json
from pathlib import Path

import pytest

from clipmill.tasks.ingest.dataset import Dataset, load
from clipmill.tasks.ingest.settings import DataSettings


class Project:
    """A user's folder of lists and media."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def write(self, name: str, content: object = b"") -> Path:
        if not isinstance(content, bytes):
            content = (content if isinstance(content, str) else json.dumps(content)).encode()
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
        return path

    def touch(self, *names: str) -> None:
        for name in names:
            self.write(name)

    def settings(self, clips: object = "clips.csv", **others: object) -> DataSettings:
        return DataSettings.model_validate(
            {"clips": clips, **others}, context={"base": self.folder}
        )

    def load(self, clips: object = "clips.csv", **others: object) -> Dataset:
        return load(self.settings(clips, **others))

    def rows(self, names: str, clips: object = "clips.csv", **others: object) -> list[tuple]:
        """Some columns of the clips table, with None for what is missing."""
        table = self.load(clips, **others).clips[names.split()].astype(object)
        return list(table.where(table.notna(), None).itertuples(index=False, name=None))


@pytest.fixture
def project(tmp_path: Path) -> Project:
    return Project(tmp_path)
