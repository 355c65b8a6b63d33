"""Times, links and text."""

import csv
import io
import re
from collections import Counter

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from clipmill.engine.errors import InputError
from clipmill.engine.user_files import decode
from clipmill.tasks.ingest.bad_rows import BadRows
from clipmill.tasks.ingest.columns import CAPTIONS
from clipmill.tasks.ingest.delimited import read_delimited
from clipmill.tasks.ingest.layouts import TABLE
from clipmill.tasks.ingest.mapping import header_schema, map_columns
from clipmill.tasks.ingest.rows import read_rows
from clipmill.tasks.ingest.tables import SPREADSHEET_ERRORS, to_table
from clipmill.tasks.ingest.times import parse_seconds
from clipmill.tasks.ingest.urls import canonical_url, source_of

quick = settings(derandomize=True, max_examples=60, deadline=None, database=None)


@given(st.integers(0, 86_400_000))
@quick
def test_every_spelling_of_a_time_gives_the_same_number(milliseconds):
    whole, fraction = divmod(milliseconds, 1000)
    minutes, seconds = divmod(whole, 60)
    spellings = [
        f"{whole}.{fraction:03}",
        f"{whole:,}.{fraction:03}",
        f"{whole},{fraction:03} s",
        f"{minutes}:{seconds:02}.{fraction:03}",
        f"{minutes // 60:02}:{minutes % 60:02}:{seconds:02},{fraction:03}",
        f"{minutes}m{seconds}.{fraction:03}s",
    ]
    assert {parse_seconds(text) for text in spellings} == {milliseconds / 1000}


@pytest.mark.parametrize("text", ["1:75", "1:5", "1:75:00", "0:00:01:12", "inf", "-3", "5ms", "s"])
def test_what_is_not_a_time(text):
    assert parse_seconds(text) is None


@pytest.mark.parametrize(
    "link",
    [
        "a-B_c123456",
        "youtu.be/a-B_c123456?si=x&t=10",
        "HTTP://WWW.YouTube.com/watch?v=a-B_c123456#t=3",
        "https://m.youtube.com/watch?feature=share&amp;v=a-B_c123456&list=PL1",
        "www.youtube.com/shorts/a-B_c123456/",
        "//www.youtube-nocookie.com/embed/a-B_c123456?start=4",
        "https://youtube.com/live/a-B_c123456",
        "https://www.youtube.com/v/a-B_c123456&hl=en",
    ],
)
def test_one_youtube_video_is_one_source(link):
    assert canonical_url(link) == "https://www.youtube.com/watch?v=a-B_c123456"
    assert source_of(canonical_url(link)) == "a-B_c123456"


@pytest.mark.parametrize("link", ["youtube.com/playlist?list=PL1", "https://youtu.be/short"])
def test_a_link_must_name_one_video(link):
    with pytest.raises(ValueError, match="one YouTube video"):
        canonical_url(link)


def test_other_links_keep_their_query():
    url = canonical_url("HTTP://LocalHost:81/A.mp4?id=X#top")
    assert url == "http://localhost:81/A.mp4?id=X"
    assert source_of(url) == "localhost:81/A.mp4?id=X"


@given(st.text(), st.sampled_from(["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]))
@example("\0\1\2\3", "utf-8")
@example("\x1b$B~{+AGE-", "utf-8")
@example("\0\1\2\3", "utf-16-le")
@quick
def test_valid_unicode_is_read_exactly(body, encoding):
    text, notes = f"clip_id\n{body}", []
    assert decode("a.csv", f"\ufeff{text}".encode(encoding), notes) == text
    assert decode("a.csv", text.encode(), notes) == text
    assert not notes


@given(
    st.lists(st.text(min_size=1).filter(lambda text: text not in SPREADSHEET_ERRORS), max_size=4),
    st.sampled_from(",;\t"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-32"]),
)
@quick
def test_any_caption_survives_saving(captions, delimiter, encoding):
    saved = io.StringIO()
    rows = [["clip_id", "caption"], *(["a", caption] for caption in captions)]
    csv.writer(saved, delimiter=delimiter).writerows(rows)
    text = decode("a.csv", saved.getvalue().encode(encoding), [])
    table = to_table(read_delimited("a.csv", text, CAPTIONS, []), CAPTIONS)
    assert table.lists["caption"] == [[caption] for caption in captions]


ROWS = [f"clip{n},{n}.mp4,{n}.5,{n + 10}\n" for n in range(5)]
INTACT = [(f"clip{n}", f"{n}.mp4", n + 0.5, n + 10) for n in range(5)]


def read_with_damage(column, cell):
    """Read `ROWS` after replacing one cell of the middle row, which is row 4 of the file."""
    cells = ROWS[2].rstrip().split(",")
    cells[column] = cell
    text = "".join(["id,path,start,end\n", *ROWS[:2], ",".join(cells), "\n", *ROWS[3:]])
    sheet = read_delimited("a.csv", text, header_schema({}), [])
    mapped = map_columns(sheet, TABLE, {}, BadRows())
    clips = read_rows(mapped, lambda video: None, Counter(), [])[0].clips
    return [(clip.clip_id, clip.path, clip.start, clip.end) for clip in clips]


@given(st.integers(0, 3), st.text('ab1.:,;"\n\r\t /[\0', max_size=6))
@settings(quick, max_examples=300)
def test_a_damaged_list_keeps_its_other_rows_or_is_refused_at_the_damage(column, cell):
    try:
        clips = read_with_damage(column, cell)
    except InputError as refusal:
        row = int(re.match(r"a\.csv, row (\d+): ", str(refusal))[1])
        assert 4 <= row <= 4 + len(re.findall(r"[\r\n]", cell))
    else:
        assert clips[:2] + clips[-2:] == INTACT[:2] + INTACT[-2:]
        assert len(clips) >= len(INTACT)


@given(st.text("ab1.:;/[", min_size=1).filter(lambda text: "://" not in text), st.integers(0, 11))
@quick
def test_an_odd_but_valid_cell_is_read(clip_id, start):
    assert read_with_damage(0, f" {clip_id}\t")[2] == (clip_id, "2.mp4", 2.5, 12)
    assert read_with_damage(2, f'"{start},25"')[2] == ("clip2", "2.mp4", start + 0.25, 12)
