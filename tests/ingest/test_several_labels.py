import pytest

from clipmill.storage.fingerprints import digest_table
from clipmill.tasks.ingest.labels import is_multi_label, label_rows


def test_a_clip_has_a_list_of_labels_in_one_spelling(project):
    project.write(
        "clips.csv", "path,labels\na.mp4,dog;Rain\nb.mp4,rain|DOG|dog\nc.mp4,rain\nd.mp4,\n"
    )
    assert project.rows("label labels") == [
        (None, ["dog", "rain"]),
        (None, ["rain", "dog"]),
        ("rain", ["rain"]),
        (None, []),
    ]
    dataset = project.load()
    assert any(note.startswith("No label for 1 clip") for note in dataset.notes)
    assert any(note.startswith("Found several labels on 2 clips") for note in dataset.notes)
    assert list(label_rows(dataset.clips)["clip_id"]) == ["a", "a", "b", "b", "c"]


@pytest.mark.parametrize("column", ["label", "labels"])
def test_one_label_a_clip_is_the_same_in_either_column(project, column):
    project.write("clips.csv", f"path,{column}\na.mp4,dog\nb.mp4,\n")
    assert project.rows("label labels") == [("dog", ["dog"]), (None, [])]
    assert not is_multi_label(project.load().clips)


@pytest.mark.parametrize(
    ("column", "corrected"), [("labels", ["cat", "rain"]), ("label", ["cat; rain"])]
)
def test_a_correction_sets_all_labels_where_the_list_takes_several(project, column, corrected):
    project.write("clips.csv", f"path,{column}\na.mp4,dog\nb.mp4,dog\nc.mp4,dog\n")
    project.write("fixes.csv", "action,target,value\nlabel,a,cat; rain\nlabel,b,\n")
    rows = project.rows("labels corrected", corrections="fixes.csv")
    assert rows == [(corrected, True), ([], True), (["dog"], False)]


def test_a_correction_with_a_separator_says_when_it_makes_a_new_class(project):
    project.write("clips.csv", "path,label\na.mp4,dog\nb.mp4,either|or\nc.mp4,dog\n")
    project.write("fixes.csv", "action,target,value\nlabel,a,either|or\nlabel,c,dog;rain\n")
    (note,) = [n for n in project.load(corrections="fixes.csv").notes if "as one class" in n]
    assert "'dog;rain'" in note


def test_a_correction_can_name_a_listed_class_that_holds_a_separator(project):
    project.write(
        "clips.jsonl",
        '{"path": "a.mp4", "labels": ["either|or", "dog"]}\n{"path": "b.mp4", "labels": ["dog"]}',
    )
    project.write("fixes.csv", "action,target,value\nlabel,b,either|or\n")
    rows = project.rows("labels", clips="clips.jsonl", corrections="fixes.csv")
    assert rows == [(["either|or", "dog"],), (["either|or"],)]


def test_the_clips_table_can_be_a_stages_input(project):
    def key(labels):
        project.write("clips.csv", f"path,labels\na.mp4,{labels}\n")
        return digest_table(project.load().clips)

    assert key("dog;rain") == key("dog|rain") != key("dog;wind")
