"""What `predict` reads and writes."""

import json
import shutil

import pandas as pd
import pytest
from PIL import Image

import clipmill
from clipmill.cli.predicting import predict
from clipmill.engine.errors import InputError
from clipmill.media.sampling import sample
from clipmill.predict import out_files
from clipmill.predict.viewer import Seen
from support.links import SIGNERS
from support.servers import serve


def outcomes(answers):
    return [answer.get("label") or "error" for answer in answers]


def test_a_folder_gives_each_video_and_goes_on_past_a_bad_one(trained, tmp_path):
    (tmp_path / "day/frames").mkdir(parents=True)
    shutil.copy(trained.video("c8"), tmp_path / "a.mp4")
    (tmp_path / "b.mp4").write_bytes(b"not a video")
    shutil.copy(trained.video("c9"), tmp_path / "day/c.mp4")
    for number, pixels in enumerate(sample(trained.video("c8"), 0, 1, count=6, size=64).pixels):
        Image.fromarray(pixels).save(tmp_path / f"day/frames/frame{number}.png")
    (tmp_path / "empty").mkdir()
    answers = trained.open().predict(tmp_path, tmp_path / "day/frames", tmp_path / "empty")
    names = "a.mp4", "b.mp4", "day/c.mp4", "day/frames", "day/frames", "empty"
    assert [answer["video"] for answer in answers] == [str(tmp_path / name) for name in names]
    assert outcomes(answers) == ["red", "error", "blue", "red", "red", "error"]


def test_a_text_file_lists_paths_and_links_whose_secrets_stay_out(trained, tmp_path):
    shutil.copy(trained.video("c8"), tmp_path / "first, 1.mp4")
    with serve(trained.data / "videos") as site:
        link = SIGNERS["s3"](site.url("c9.mp4"), "topsecret")
        lines = "# new", "first, 1.mp4", "", "gone.mp4", link, str(trained.video("c9"))
        (tmp_path / "list.txt").write_text("\r\n".join(lines))
        answers = trained.open().predict(tmp_path / "list.txt", out=tmp_path / "out.csv")
    assert outcomes(answers) == ["red", "error", "blue", "blue"]
    assert "topsecret" not in str(answers) + (tmp_path / "out.csv").read_text()


def test_a_clip_list_keeps_its_order_and_windows(trained, record, tmp_path):
    record(("red", 2), ("blue", 2), name="game.mp4")
    shutil.copy(trained.video("c8"), tmp_path / "other.mp4")
    rows = "video,start,end", "game,2,3", "other,0,1", "game,0.5,1.5", "game,9,10", "gone,0,1"
    (tmp_path / "events.csv").write_text("\n".join(rows))
    (tmp_path / "broken.json").write_text("{")
    answers = trained.open().predict(tmp_path / "events.csv", tmp_path / "broken.json")
    assert outcomes(answers) == ["blue", "red", "red", "error", "error", "error"]
    assert (answers[2]["start"], answers[2]["end"]) == (0.5, 1.5)


def test_every_format_holds_the_timeline(trained, record, tmp_path):
    video = record(("red", 3), ("blue", 3))
    trained.open().export(tmp_path / "model", ["kernel"])
    model = clipmill.load_model(tmp_path / "model", plugins=[*trained.root.glob("plugins/*.py")])
    videos = video, trained.video("c9"), tmp_path / "gone.mp4"
    for name in "a.json", "a.CSV", "new/a.parquet":
        answers = model.predict(*videos, out=tmp_path / name)
    assert json.loads((tmp_path / "a.json").read_text()) == answers
    for table in pd.read_csv(tmp_path / "a.CSV"), pd.read_parquet(tmp_path / "new/a.parquet"):
        assert list(table["label"].dropna()) == ["red", "blue", "blue"]
        assert list(table["end"].dropna().round()) == [3, 6, 1]
        assert list(table["overall_label"].dropna()) == [answers[0]["label"]] * 2
        assert list(table["error"].notna()) == [False, False, False, True]
    model.predict(video, out=tmp_path / "a.vtt")
    change = f"00:00:{answers[0]['timeline'][0]['end']:06.3f}"
    assert (tmp_path / "a.vtt").read_text() == (
        f"WEBVTT\n\n00:00:00.000 --> {change}\nred\n\n{change} --> 00:00:06.000\nblue\n"
    )
    with pytest.raises(InputError, match="one of the inputs"):
        model.predict(video, out=tmp_path / "model/settings.json")


def test_text_stays_text(tmp_path):
    answer = {"video": "@a\udcff.mp4", "label": "=1+1", "caption": "<b>a</b> &\n\n--> b"}
    for name in "a.csv", "a.vtt", "a.parquet":
        out_files.write(tmp_path / name, [Seen(answer, 3661.9996)])
    (row,) = pd.read_csv(tmp_path / "a.csv").itertuples()
    assert (row.video, row.label, row.caption) == ("'@a\\udcff.mp4", "'=1+1", answer["caption"])
    assert list(pd.read_parquet(tmp_path / "a.parquet")["label"]) == ["=1+1"]
    assert (tmp_path / "a.vtt").read_text() == (
        "WEBVTT\n\n00:00:00.000 --> 01:01:02.000\n=1+1\n&lt;b&gt;a&lt;/b&gt; &amp; --&gt; b\n"
    )


@pytest.mark.parametrize(
    ("name", "problem"),
    [
        ("out.srt", "must end in .csv, .parquet, .json, .vtt"),
        ("out.vtt", "is for one video, and there are 2"),
        ("list.csv/out.csv", "Cannot write"),
        ("folder.csv", "not a file"),
        ("list.csv", "one of the inputs"),
        ("training.csv", "one of the inputs"),
    ],
)
def test_a_bad_output_is_refused_before_any_video_is_read(trained, tmp_path, name, problem):
    (tmp_path / "folder.csv").mkdir()
    (tmp_path / "training.csv").symlink_to(trained.data / "clips.csv")
    with serve(trained.data / "videos") as site:
        (tmp_path / "list.csv").write_text(f"url\n{site.url('c8.mp4')}\n{site.url('c9.mp4')}\n")
        with pytest.raises(InputError, match=problem):
            trained.open().predict(tmp_path / "list.csv", out=tmp_path / name)
        assert not site.requests


def test_the_command_tells_its_promise_and_what_it_answers(trained, record, tmp_path, capsys):
    videos = [str(trained.video("c9")), str(record(("red", 3), ("blue", 3)))]
    predict(trained.workspace, videos, precision=0.7)
    printed = capsys.readouterr().out
    assert "With 95% confidence" in printed
    assert "of the validation clips, and 50% of these videos (1 of 2)" in printed
    assert "recording.mp4: unsure (perhaps " in printed
    assert "  00:00:00.0 to 00:00:0" in printed
    with pytest.raises(InputError, match="needs at least 299 validation clips"):
        trained.open().predict(*videos, precision=0.99)
    with pytest.raises(InputError, match="only captions"):
        trained.open().predict(*videos, precision=0.7, models=["mean-pool"])
