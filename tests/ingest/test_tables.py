"""Tables as people save them."""

import json
from datetime import time

import openpyxl
import pandas as pd
import pytest

from clipmill.engine import user_files as files
from clipmill.engine.errors import InputError

COLUMNS = "clip_id path start end label split"
EXPECTED = [
    ("007", "v/a.mp4", 1.5, 83.5, "café", "validate"),
    ("NA", "b.mp4", None, None, "x", "test"),
]
RECORDS = [dict(zip(COLUMNS.split(), row, strict=True)) for row in EXPECTED]
CSV = "clip_id,path,start,end,label,split\n007,v/a.mp4,1.5,83.5,café,val\nNA,b.mp4,,,x,test\n"
LINES = "".join(json.dumps(record) + "\r\n\n" for record in RECORDS)

FORMS = {
    "plain.csv": CSV,
    "bom.csv": CSV.encode("utf-8-sig"),
    "utf16.txt": CSV.replace(",", "\t").encode("utf-16"),
    "windows.csv": CSV.replace("\n", "\r\n").replace("v/", ".\\v\\").encode("cp1252"),
    "mac.csv": CSV.replace("\n", "\r"),
    "german.csv": "sep=;\n" + CSV.replace(",", ";").replace(".5", ",5"),
    "padded.csv": CSV.replace(",", ", ").replace("café", '"café"'),
    "title.csv": "Clips\nMay, by hand,,\n\n" + CSV.replace("\nNA", "\n,,,,,\n\nNA"),
    "joined.csv": CSV.replace("\nNA", "\n" + CSV.splitlines()[0] + "\nNA"),
    "synonyms.csv": ",Video ID,File Name,Start (s),END_TIME,Class,Subset\n"
    "0,007,v/a.mp4,0:01.5,1:23.5,café,Validation\n1,NA,b.mp4,NA,n/a,x,TEST\n",
    "full-width.csv": CSV.replace("83.5", "\uff18\uff13\uff0e\uff15").replace("val", "\uff56al"),
    "duration.csv": CSV.replace("end", "duration").replace("83.5", "82"),
    "list.json": RECORDS,
    "wrapped.json": {"version": 1, "clips": RECORDS},
    "keyed.json": {r["clip_id"]: {k: r[k] for k in COLUMNS.split()[1:]} for r in RECORDS},
    "pandas.json": pd.DataFrame(RECORDS).to_json(),
    "lines.json": LINES,
    "lines.JSONL": LINES,
    "table.parquet": pd.DataFrame(RECORDS).set_index("clip_id").to_parquet(),
}


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_clips(project, name):
    project.write(name, FORMS[name])
    assert project.rows(COLUMNS, name) == EXPECTED


def test_workbook_is_read_as_it_is_shown(project):
    book = openpyxl.Workbook()
    book.active.append(["Read me"])
    sheet = book.create_sheet("Clips")
    for row in (["Our clips"], [], ["ID", "File", "Start", "End", "Label"]):
        sheet.append(row)
    sheet.append([7, "a.mp4", time(1, 23), time(0, 1, 30, 500_000), 3])
    sheet.append([1234, "b.mp4", 0, 2.5, 3.0])
    for cell, shown in {"A4": "000", "C4": "h:mm", "D4": "mm:ss.0"}.items():
        sheet[cell].number_format = shown
    book.save(project.folder / "clips.xlsx")
    assert project.rows("clip_id start end label", "clips.xlsx") == [
        ("007", 83, 90.5, "3"),
        ("1234", 0, 2.5, "3"),
    ]

    sheet["D5"] = "=C5+10"
    book.save(project.folder / "clips.xlsx")
    with pytest.raises(InputError, match=r"clips\.xlsx, row 5: end .*UNCALCULATED"):
        project.load("clips.xlsx")


def test_a_file_column_serves_as_the_id(project):
    project.write("files.csv", "filename,label\ncats/a.MP4,cat\n")
    project.write("ids.csv", "video,link\nb,youtu.be/aaaaaaaaaaa\n")
    project.write("both.csv", "clip_id,path\nc.mp4,c.mp4\n")
    assert project.rows("clip_id root path", ["files.csv", "ids.csv", "both.csv"]) == [
        ("b", None, None),
        ("c.mp4", "clips:2", "c.mp4"),
        ("cats/a", "clips:0", "cats/a.MP4"),
    ]


def test_what_is_guessed_or_passed_over_is_noted(project):
    text = "clip_id,path,label,t0\na,a.mp4,Café,1\nb,b.mp4, café,1\nc,c.mp4,café,1\nd,d.mp4,,1\n"
    project.write("clips.csv", text.encode("cp1252"))
    assert project.rows("label") == [("café",), ("café",), ("café",), (None,)]
    assert project.load().notes[:5] == [
        "clips.csv is not UTF-8 and was read as Western European (Windows-1252).",
        "clips.csv: columns not used: t0.",
        "Moved 1 source so that each class is in every split: a.mp4 from train to validate, "
        "for 'café'.",
        "Read 1 label in another spelling: 'Café' as 'café'.",
        "No label for 1 clip: clips.csv, row 5.",
    ]


HEAD = "clip_id,path,start,end,label,split\n"
FAULTS = [
    (
        "a.csv",
        HEAD + "a,a.mp4\n\na,b.mp4\n",
        "row 4: the clip_id 'a' is already used by a.csv, row 2",
    ),
    (
        "a.csv",
        "Title\n" + HEAD + "a,a.mp4,5,4\n",
        "row 3: the end, 4 s, is not after the start, 5 s",
    ),
    ("a.csv", HEAD + "a,a.mp4,-1,4\n", "row 2: start '-1' is not a time"),
    (
        "a.csv",
        HEAD + "a,a.mp4,0,90000\n",
        "row 2: end '90000' is not a time between 0 and 24 hours",
    ),
    ("a.csv", HEAD + 'a,a.mp4,0,"1,234"\n', "row 2: end '1,234' could be 1234 or 1.234"),
    ("a.csv", "id;path;start;end\na;a.mp4;1,5;1.234\n", "row 2: end '1.234' could be"),
    ("a.csv", HEAD + "a,a.mp4,1,5,2,5,cat,test\n", "row 2: more cells than the header's 6"),
    ("a.csv", HEAD + 'a,a.mp4,,,"cat\nb,b.mp4\n', "row 2: a quote is not closed"),
    ("a.csv", HEAD + "a,a.mp4,,,#N/A\n", "row 2: label holds the spreadsheet error #N/A"),
    ("a.csv", HEAD + "a,a.mp4,,,cat,eval\n", "row 2: the split 'eval' is not"),
    ("a.csv", HEAD + ",a.mp4\n", "row 2: clip_id is empty"),
    ("a.csv", HEAD + "a,a.mp4\nb,,1,2\n", "row 3: 'b' has no url or path"),
    ("a.csv", HEAD, "lists no clips"),
    ("a.csv", "", "lists no clips"),
    ("a.csv", "a,a.mp4,cat\n", "has no clip_id column; its header reads 'a', 'a.mp4', 'cat'"),
    ("a.csv", "clip_id,path,label,Label\na,a.mp4,x,y\n", "has 2 label columns"),
    ("a.csv", "clip_id,path,start_ms\na,a.mp4,500\n", "'start_ms' is not understood"),
    ("a.csv", "clip_id,url\na,ftp://localhost/a\n", "row 2: the url cannot be used"),
    ("a.json", [{"id": "a", "path": "a", "label": ["x", "y"]}], "entry 1: label must be one value"),
    ("a.json", '[{"id": "a",}]', "line 1 column 13"),
    ("a.json", {"a": "a.mp4"}, "neither MSR-VTT nor COCO"),
    ("a.jsonl", '{"id": "a"}\n{"id": "b"}\n3\n', "line 3: expected an object"),
    ("a.xlsx", "text", "as an Excel workbook"),
    ("a.parquet", "text", "as Parquet"),
    ("a.zip", "text", "as a zip archive"),
    ("a.mp4", "text", "is not a list"),
]


@pytest.mark.parametrize(("name", "content", "message"), FAULTS, ids=[f[2] for f in FAULTS])
def test_a_fault_is_refused_with_its_place(project, name, content, message):
    project.write(name, content)
    with pytest.raises(InputError) as refusal:
        project.load(name)
    assert name in str(refusal.value)
    assert message in str(refusal.value)


def test_missing_and_oversized_files_are_refused(project, monkeypatch):
    with pytest.raises(InputError, match=r"clips\.csv as a file: No such file"):
        project.load()
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 10)
    project.write("clips.csv", HEAD)
    with pytest.raises(InputError, match=r"clips\.csv holds 35 bytes, and the limit"):
        project.load()


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("cp1251", ["кошка", "собака"]),
        ("cp1251", ["Бег", "Ходьба"]),
        ("cp1252", ["Küche", "Straße"]),
        ("cp1252", ["ação", "naïve"]),
    ],
)
def test_a_cyrillic_or_western_list_keeps_its_labels(project, encoding, labels):
    project.write("clips.csv", labelled(labels).encode(encoding))
    assert project.rows("label")[:2] == [(label,) for label in labels]


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("KOI8-R", ["кошка", "собака"]),
        ("Windows-1250", ["kočka", "pes běží"]),
        ("Windows-1253", ["γάτα", "σκύλος"]),
        ("CP932", ["ねこ", "いぬ"]),
    ],
)
def test_another_code_page_is_named_and_not_garbled(project, encoding, labels):
    project.write("clips.csv", labelled(labels).encode(encoding))
    with pytest.raises(InputError, match=f"may be {encoding}. Save it as UTF-8"):
        project.load()


def labelled(labels):
    rows = [f"c{n},c{n}.mp4,{labels[n % 2]}" for n in range(12)]
    return "\r\n".join(["clip_id,path,label", *rows])


@pytest.mark.parametrize(
    "closing",
    ["Total,,,", "TOTAL:,,,20.5", ",Grand total,,2", ",,,\nTotal,2 clips,,\n,,,", "Итого,2,,"],
)
def test_a_closing_row_of_totals_is_no_clip(project, closing):
    project.write("clips.csv", f"clip_id,path,label,duration\na,a.mp4,x,9\nb,b.mp4,y,9\n{closing}")
    assert project.rows("clip_id") == [("a",), ("b",)]
    assert project.load().notes[0].startswith("Skipped the totals from clips.csv, row")


def test_a_clip_may_be_named_total(project):
    project.write("clips.csv", "clip_id,path,label\na,a.mp4,1\ntotal,total.mp4,2")
    assert project.rows("clip_id") == [("a",), ("total",)]
