"""Captions tables, and corrections."""

import pytest

from clipmill.engine.errors import InputError
from clipmill.tasks.ingest.dataset import read_references

CLIPS = "clip_id,path,label\na,a.mp4,cat\nb,b.mp4,cat\nc,c.mp4,dog\n"
REFERENCES = {"a": ['"Hi" he says', "one, two "], "b": ["None"]}
FORMS = {
    "long.csv": 'clip_id,caption\na,"""Hi"" he says"\na,"one, two "\nb,None\nb,\n',
    "unquoted.tsv": 'Video\tSentence\na\t"Hi" he says\na\tone, two \nb\tNone\n',
    "wide.csv": 'id;Caption 1;Caption 2\na;"""Hi"" he says";one, two \nb;None;\n',
    "lists.json": [{"video_id": key, "captions": texts} for key, texts in REFERENCES.items()],
    "keyed.json": REFERENCES,
}


def captions(project, text, **settings):
    project.write("clips.csv", CLIPS)
    project.write("captions.csv", "clip_id,caption\n" + text)
    return project.load(captions="captions.csv", **settings)


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_raw_captions(project, name):
    assert read_references(project.write(name, FORMS[name])) == REFERENCES


def test_a_caption_may_be_the_number_zero(project):
    path = project.write("a.json", {"a": [0, None, "", "one"]})
    assert read_references(path) == {"a": ["0", "one"]}


def test_ids_depend_on_no_other_row(project):
    before = captions(project, "b,one\nb,two\nb,one\n").captions
    after = captions(project, "a,one\nb,two\nb,one\nc,x\nb,one\n").captions
    assert after[after.clip_id == "b"].reset_index(drop=True).equals(before)
    assert after.caption_id.is_unique
    assert after.caption_id.max() < 10**15


def test_doubtful_rows_are_noted_with_their_place(project):
    data = captions(project, 'a,one\nzz,two\nb, \nb,"open\nc,shut"\n')
    assert data.notes[:3] == [
        "Check the quotes of 1 caption of several lines: captions.csv, row 5.",
        "Skipped 1 empty caption: captions.csv, row 4.",
        "Skipped 1 caption for unknown clips: 'zz' in captions.csv, row 3.",
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a,one, two\n", "row 2: more cells"),
        ("a,ok\na," + "x" * 10_001, "row 3: caption has 10,001 characters; the limit is 10,000"),
        ("a," + "x" * 200_000, "row 2: .* the limit is 10,000"),
        ("zz,one\n", "row 2 names 'zz', and the lists have ids such as 'a'"),
        ("", "holds no captions"),
    ],
    ids=["comma", "long", "huge", "unknown", "empty"],
)
def test_faults_are_refused(project, text, message):
    with pytest.raises(InputError, match=message):
        captions(project, text)


def test_a_list_may_carry_captions_and_a_captions_file_replaces_them(project):
    project.write("clips.csv", "clip_id,path,caption\na,a.mp4,one\nb,b.mp4,two\na,a.mp4,three\n")
    project.write("captions.csv", "clip_id,caption\nb,four\n")
    assert sorted(project.load().captions.raw) == ["one", "three", "two"]
    assert sorted(project.load(captions="captions.csv").captions.raw) == ["four", "one", "three"]


def test_clashing_ids_are_renumbered(project):
    project.write("clips.csv", CLIPS)
    project.write("captions.csv", "clip_id,sen_id,caption\na,5,one\nb,5,two\n")
    first, second = project.load(captions="captions.csv").captions.caption_id
    assert first == 5
    assert second >= 10**14


def test_corrections(project):
    text = "a,one\nb,two\nb,three\nb,four\nc,five\n"
    before = captions(project, text)
    ids = dict(zip(before.captions.raw, before.captions.caption_id, strict=True))
    project.write(
        "fixes.csv",
        "Action,Target,Value,Why\ndrop,c,,blurred\nlabel,a,bird\nlabel,a,CAT\n"
        f"caption,a,new\ncaption,a,newer\ncaption-id,{ids['two']},2\ncaption_id,{ids['three']},\n"
        "spell,Teh,the\ndrop,gone\n",
    )
    data = captions(project, text, corrections="fixes.csv")
    assert data.clips[["clip_id", "label", "corrected"]].to_numpy().tolist() == [
        ["a", "cat", True],
        ["b", "cat", True],
    ]
    assert list(data.clips.split) == list(before.clips.split[:2])
    after = dict(zip(data.captions.raw, data.captions.caption_id, strict=True))
    assert sorted(after) == ["2", "four", "new", "newer"]
    assert (after["2"], after["four"]) == (ids["two"], ids["four"])
    assert data.spellings.to_numpy().tolist() == [["teh", "the"]]
    assert "Skipped 1 correction for unknown clips: 'gone' in fixes.csv, row 10." in data.notes
    assert not before.clips.corrected.any()


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("rename,a,b", "the action 'rename' is not one of"),
        ("caption-id,1.2E+14,x", "is not a caption_id"),
        ("spell,teh,", "spell takes one word"),
    ],
)
def test_faulty_corrections_are_refused(project, row, message):
    project.write("fixes.csv", f"action,target,value\n{row}\n")
    with pytest.raises(InputError, match=rf"fixes\.csv, row 2: .*{message}"):
        captions(project, "a,one\n", corrections="fixes.csv")
