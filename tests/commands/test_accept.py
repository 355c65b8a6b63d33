"""Accepting suggestions adds to the corrections, and loses none."""

import pandas as pd
import pytest

from clipmill.engine import settings_file
from clipmill.engine.errors import InputError
from clipmill.tasks.audit.accepting import accept
from support.commands import clipmill


def suggest(project, *rows):
    lines = ["action,target,value,reason", *rows]
    (project.workspace / "suggestions.csv").write_text("\n".join(lines), encoding="utf-8-sig")


def labels(project):
    project.run("ingest")
    return project.open().table("clips").set_index("clip_id")["label"].to_dict()


def test_a_second_round_keeps_the_fixes_of_the_first(built):
    before = (built.workspace / "clipmill.toml").read_text().splitlines()
    suggest(built, "drop,c2,,a copy", "label,c0,'=blue,it seems so")
    assert "Added 2 corrections" in clipmill("accept", built.workspace).stdout
    suggest(built, "label,c1,red,", "drop,c2,,a copy")
    assert accept(built.workspace)[1:3] == (1, 1)
    assert accept(built.workspace)[1:3] == (0, 2)
    found = labels(built)
    assert (found["c0"], found["c1"], "c2" in found) == ("=blue", "red", False)
    after = (built.workspace / "clipmill.toml").read_text().splitlines()
    assert [line for line in after if line not in before] == ['corrections = "corrections.csv"']


@pytest.mark.parametrize(
    "own",
    [
        "Fixes\r\n\r\nTarget;Action;Who\r\nc3;drop;Zoë".encode("cp1252"),
        "action\ttarget\tvalue\twho\ndrop\tc3\t\tZoë\n".encode("utf-16"),
    ],
)
def test_rows_join_the_users_own_file_in_its_layout(built, tmp_path, own):
    (built.data / "fixes.csv").write_bytes(own)
    built.configure({"data.corrections": "../data/fixes.csv"})
    (tmp_path / "mine.csv").write_text("action,target,value\nlabel,c0,синий", encoding="utf-8")
    accept(built.workspace, tmp_path / "mine.csv")
    found = labels(built)
    assert (found["c0"], "c3" in found) == ("синий", False)
    assert "Zoë" in (built.data / "fixes.csv").read_text(encoding="utf-8")


def test_a_workbook_is_left_alone_and_its_rows_are_carried_over(built):
    book = built.data / "fixes.xlsx"
    pd.DataFrame({"action": ["drop"], "target": ["c3"]}).to_excel(book, index=False)
    built.configure({"data.corrections": "../data/fixes.xlsx"})
    saved = book.read_bytes()
    suggest(built, "drop,c2,,")
    assert accept(built.workspace).replaces.samefile(book)
    assert not {"c2", "c3"} & labels(built).keys()
    assert book.read_bytes() == saved


def test_a_wrong_row_changes_nothing(built):
    suggest(built, "drop,c2,,", "delete,c3,,")
    with pytest.raises(InputError, match="row 3: the action 'delete'"):
        accept(built.workspace)
    assert not (built.workspace / "corrections.csv").exists()
    assert settings_file.load(built.workspace).data.corrections is None


def test_there_is_nothing_to_accept_before_an_audit(fresh):
    with pytest.raises(InputError, match="Run `clipmill audit` first"):
        accept(fresh.workspace)
