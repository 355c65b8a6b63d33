import errno
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pytest

from clipmill.storage import shards, table_folders, upkeep
from clipmill.storage.atomic import replacing
from clipmill.storage.bundles import Bundles
from clipmill.storage.errors import BusyError
from clipmill.storage.garbage import delete, garbage
from clipmill.storage.shards import Entry, Shards, latest_rows
from clipmill.storage.store import Store
from clipmill.storage.views import Views


def publish(store, wanted):
    """Publish `{name: number}`, writing the numbers that the store lacks."""
    stage = Shards(store, "numbers")
    known = latest_rows(stage.all())
    with stage.writer() as writer:
        for number, name in {number: name for name, number in wanted.items()}.items():
            if str(number) not in known:
                entry = Entry(name, str(number), str(number), 0, {})
                writer.add(entry, pa.table({"name": [name], "number": [number]}))
    known = latest_rows(stage.all())
    packed = stage.pack({name: [known[str(n)]] for name, n in wanted.items()}, iter)
    files = {shard.path.stem: shard.path for shard in packed}
    Views(store).publish("numbers", {"numbers": files}, list(files.values()), {})
    return store.workspace / "tables" / "numbers"


def view(store):
    """The folder that `Workspace.path` gives."""
    return store.root / Views(store).record("numbers")["tables"]["numbers"]


@pytest.mark.parametrize("seed", range(5))
def test_table_always_holds_just_the_wanted_rows(tmp_path, seed):
    chance, store = random.Random(seed), Store(tmp_path)
    for _ in range(15):
        wanted = {name: chance.randrange(12) for name in chance.sample("abcdefghij", 6)}
        table = publish(store, wanted)
        if chance.random() < 0.3:
            delete(garbage(store, keep_days=0, downloads=False))
        assert sorted(pd.read_parquet(table).values.tolist()) == sorted(map(list, wanted.items()))


def test_many_small_runs_leave_few_shards(tmp_path):
    for size in range(1, 81):
        table = publish(Store(tmp_path), {f"row{n}": n for n in range(size)})
    assert len(list(table.iterdir())) <= shards.MAX_SMALL_SHARDS + 80 // shards.SMALL_ROWS
    assert sorted(pd.read_parquet(table)["number"]) == list(range(80))


def test_shard_closes_when_it_grows_old(tmp_path, monkeypatch):
    monkeypatch.setattr(shards, "MAX_SECONDS", 0)
    assert len(list(publish(Store(tmp_path), {"a": 1, "b": 2}).iterdir())) == 2


def test_reader_keeps_its_table_while_a_new_one_is_published(tmp_path):
    publish(Store(tmp_path), {"a": 1, "b": 2})
    held = view(Store(tmp_path))
    publish(Store(tmp_path), {"a": 3})
    assert list(pd.read_parquet(held)["number"]) == [1, 2]


def test_same_rows_under_another_key_leave_the_first_key_alone(tmp_path):
    stage = Shards(Store(tmp_path), "numbers")
    for key in "first", "second":
        with stage.writer() as writer:
            writer.add(Entry("a", key, "same", 0, {}), pa.table({"name": ["a"]}))
    assert latest_rows(stage.all()).keys() == {"first", "second"}


@pytest.fixture
def plain_file_system(monkeypatch):
    """One like exFAT, with no links of either kind and no way to swap two names."""

    def refuse(*_, **__):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(Path, "symlink_to", refuse)
    monkeypatch.setattr(Path, "hardlink_to", refuse)
    monkeypatch.setattr(table_folders, "_RENAME_EXCHANGE", 1 << 20)  # which the system refuses


def test_tables_switch_on_a_file_system_without_links(tmp_path, plain_file_system):
    for number in 1, 2, 1:
        table = publish(Store(tmp_path), {"a": number})
        assert list(pd.read_parquet(table)["number"]) == [number]
    assert list(table.parent.iterdir()) == [table]


def test_a_switch_that_was_killed_is_finished_by_the_next(tmp_path):
    table = publish(Store(tmp_path), {"a": 1})
    (table / "_notes.txt").write_text("mine")
    table.copy(table.with_name(".numbers.next"))
    table.rename(table.with_name(".numbers.aside"))
    assert list(pd.read_parquet(publish(Store(tmp_path), {"a": 2}))["number"]) == [2]
    assert list(table.parent.iterdir()) == [table]
    assert (table / "_notes.txt").read_text() == "mine"


def test_plain_copy_of_the_tables_holds_their_data(tmp_path):
    table = publish(Store(tmp_path / "ws"), {"a": 1})
    subprocess.run(["cp", "-r", table.parent, tmp_path / "copy"], check=True)
    shutil.rmtree(tmp_path / "ws")
    assert list(pd.read_parquet(tmp_path / "copy" / "numbers")["number"]) == [1]


def test_a_persons_file_in_a_table_outlasts_switches_and_gc(tmp_path):
    store = Store(tmp_path)
    notes = publish(store, {"a": 1}) / "_notes.txt", view(store) / "_notes.txt"
    for file in notes:
        file.write_text("mine")
    table = publish(store, {"a": 2})
    delete(garbage(store, keep_days=0, downloads=True))
    assert [file.read_text() for file in notes] == ["mine", "mine"]
    assert list(pd.read_parquet(table)["number"]) == [2]


def test_gc_keeps_what_was_used_recently_however_old(tmp_path):
    store = Store(tmp_path)
    publish(store, {"a": 1})
    for path in store.root.rglob("*"):
        os.utime(path, (0, 0))
    publish(store, {"a": 2})
    assert garbage(store, keep_days=1, downloads=False) == []
    assert upkeep.size_of(*garbage(store, keep_days=0, downloads=False)) > 0


def test_gc_takes_downloads_only_when_they_are_named(tmp_path):
    store = Store(tmp_path)
    store.downloads.mkdir(parents=True)
    (video := store.downloads / "abc.mp4").write_bytes(b"the last copy")
    with Shards(store, "download").writer() as writer:
        writer.add(Entry("a", "key", "abc", 0, {"file": video.name}), pa.table({"name": ["a"]}))
    assert garbage(store, keep_days=0, downloads=False) == []
    assert video in garbage(store, keep_days=0, downloads=True)


def test_verify_finds_a_changed_byte(tmp_path):
    store = Store(tmp_path)
    publish(store, {"a": 1})
    (file,) = view(store).iterdir()
    assert list(upkeep.damage(upkeep.checksums(store).items())) == []
    with file.open("r+b") as opened:
        opened.write(b"X")
    assert (file, "damaged") in upkeep.damage(upkeep.checksums(store).items())


def test_failed_write_leaves_the_earlier_content(tmp_path):
    bundles, file = Bundles(Store(tmp_path), "stage"), tmp_path / "file"
    file.write_text("old")
    with bundles.writing("key") as folder:
        (folder / "file").write_text("old")
    with pytest.raises(KeyError), bundles.writing("key") as folder, replacing(file) as temporary:
        temporary.write_text("new")
        (folder / "file").write_text("new")
        raise KeyError
    assert (bundles.get("key").folder / "file").read_text() == file.read_text() == "old"


HOLD = """
import pathlib, sys
from clipmill.storage.store import Store
with Store(pathlib.Path(sys.argv[1])).locked("the first run", 0, print):
    print(flush=True)
    input()
"""


def test_second_writer_says_for_whom_it_waits_and_a_killed_holder_frees_the_lock(tmp_path):
    pipes, said = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}, []
    with subprocess.Popen([sys.executable, "-c", HOLD, tmp_path], **pipes) as holder:
        holder.stdout.readline()
        with pytest.raises(BusyError), Store(tmp_path).locked("second", 0.1, said.append):
            pass
        holder.kill()
    assert f"the first run (process {holder.pid}" in said[0]
    with Store(tmp_path).locked("third", 0, said.append):
        assert len(said) == 1
