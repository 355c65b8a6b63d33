"""What `gc` must leave: a person's files, and whatever is being read."""

import pickle

import pytest

from clipmill.storage.garbage import delete, garbage
from clipmill.storage.store import Store


def collect(project):
    found = garbage(Store(project.workspace), keep_days=0, downloads=True)
    delete(found)
    return found


def test_an_old_trial_goes_but_for_what_a_person_wrote_there(built):
    for limit in 8, 9:
        built.run("audit", overrides={"data.limit": limit})
    edited, untouched = (path.parent for path in built.workspace.glob("trials/*/suggestions.csv"))
    mine = [edited / "suggestions.csv", edited / "tables" / "notes.txt"]
    for file in mine:
        file.write_text("mine")
    collect(built)
    assert not untouched.exists()
    assert [path for path in sorted(edited.rglob("*")) if path.is_file()] == mine
    assert collect(built) == []


@pytest.mark.filterwarnings("ignore::clipmill.OutdatedWarning")
@pytest.mark.parametrize("reader", ["batches", "dataset", "dataset in a worker"])
def test_an_open_reader_keeps_its_shards(built, reader):
    built.add_clip("new", seed=100)  # which makes a second shard, to be opened later
    built.run("features")
    workspace = built.open()
    if reader == "batches":
        items, left = workspace.batches(size=1), 10
        next(items)
    else:
        items, left = workspace.dataset("train"), 7
        items = pickle.loads(pickle.dumps(items)) if "worker" in reader else items
    built.configure({"frames.count": 1})
    built.run("features")
    collect(built)
    assert len(list(items)) == left
    del items
    assert any("shards/features" in str(path) for path in collect(built))
