"""Links that are signed afresh, among runs, trials, `gc` and edits."""

import logging
import random
import shutil

import pandas as pd
import pytest

from clipmill.engine.progress import log
from clipmill.storage.garbage import delete, garbage
from clipmill.storage.shards import Shards, latest_rows, read_shard
from clipmill.storage.store import Store
from support.links import SIGNERS
from support.project import tiny_backbone, write_clip
from support.servers import serve

SECRET = "s3cret"
PER_CLIP = "download", "frames", "features"


class History:
    """A user whose list names each clip by its signed link alone."""

    def __init__(self, project, site, seed):
        self.project, self.site, self.chance = project, site, random.Random(seed)
        self.store = Store(project.workspace)
        self.labels = {f"c{n}": ["red", "blue"][n % 2] for n in range(10)} | {"dead": "red"}
        self.signers = {}
        self.splits = {}
        self.done = set()  # the keys of all that was computed and that `gc` has not listed
        self.fetched = set()  # the same for the videos
        backbone = tiny_backbone(project.data / "tiny.safetensors")
        project.configure(backbone | {"data.captions": None, "train.models": ["vote"]})
        self.sign()

    def sign(self):
        def link(name):
            sign = self.signers.setdefault(name, self.chance.choice(list(SIGNERS.values())))
            return sign(self.site.url(f"{name}.mp4"), f"{SECRET}{self.chance.randrange(10**9)}")

        rows = [(link(name), label) for name, label in self.labels.items()]
        self.project.write("clips", pd.DataFrame(rows, columns=["video", "label"]))

    def add(self):
        seed = self.chance.randrange(100, 10**6)
        write_clip(self.project.video(f"n{seed}"), "red", seed)
        self.labels[f"n{seed}"] = "red"
        self.sign()

    def remove(self):
        del self.labels[self.chance.choice(list(self.labels)[4:])]
        self.sign()

    def relabel(self):
        self.labels[self.chance.choice(list(self.labels))] = self.chance.choice(["red", "blue"])
        self.sign()

    def trial(self):
        # The first two give the same bytes as the workspace's own settings, under other keys.
        trials = {"download.max_height": 720}, {"features.size": 160}, {"data.limit": 5}
        self.run("features", overrides=self.chance.choice([*trials, {"frames.count": 1}]))

    def collect(self):
        listed = garbage(self.store, keep_days=0, downloads=self.chance.random() < 0.5)
        for path in listed:
            if path.suffix == ".parquet" and (shard := read_shard(path)):
                self.done -= {entry.key for entry in shard.entries}
        self.fetched = {(path, file) for path, file in self.fetched if file not in listed}
        delete(listed)

    def rows(self):
        return {stage: latest_rows(Shards(self.store, stage).all()) for stage in PER_CLIP}

    def run(self, *stages, overrides=None):
        self.site.requests.clear()
        before = self.rows()
        assert self.done <= {key for rows in before.values() for key in rows}
        summary = self.project.run(*stages or ["features"], overrides=overrides)
        log.info("%s", summary)
        for stage, rows in self.rows().items():
            assert summary.stages[stage]["computed"] == len(rows.keys() - before[stage].keys())
            self.done |= rows.keys()
        assert not {seen.path for seen in self.site.requests} & {path for path, _ in self.fetched}
        assert all(
            SECRET in seen.query or "Authorization" in seen.headers for seen in self.site.requests
        )

        workspace = self.project.open(overrides)
        for url, file in workspace.table("download")[["clip_id", "file"]].values:
            self.fetched.add((url.removeprefix(self.site.address), self.store.downloads / file))
        # A source that fills a gap in a class is the one exception, and the run reports it.
        moves = " ".join(note for note in summary.notes if note.startswith("Moved"))
        clips = workspace.table("clips")
        for clip_id, source, split in clips[["clip_id", "source", "split"]].values:
            assert f" {source} from " in moves or self.splits.setdefault(clip_id, split) == split


@pytest.mark.parametrize("seed", range(3))
def test_nothing_is_computed_twice_no_split_moves_and_no_secret_shows(fresh, caplog, seed):
    log.addHandler(caplog.handler)
    with serve(fresh.data / "videos") as site, caplog.at_level(logging.DEBUG):
        user = History(fresh, site, seed)
        user.run()
        edits = [user.sign, user.add, user.remove, user.relabel]
        for _ in range(8):
            user.chance.choice(edits)()
            for step in user.chance.sample([user.run, user.trial, user.trial, user.collect], 2):
                step()
        user.run("report")
        shutil.copy(fresh.video("c0"), fresh.video("extra"))
        answers = fresh.open().predict(SIGNERS["s3"](site.url("extra.mp4"), SECRET))
    log.removeHandler(caplog.handler)

    assert "set aside" in caplog.text and answers[0]["label"]
    assert SECRET not in caplog.text + str(answers)
    for path in filter(lambda path: path.is_file(), fresh.workspace.rglob("*")):
        assert SECRET.encode() not in path.read_bytes(), path
        if path.suffix == ".parquet":
            texts = pd.read_parquet(path).select_dtypes("str")
            assert SECRET not in texts.to_csv(), path
