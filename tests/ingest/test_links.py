"""A link's secrets are no part of its video's identity, and are never shown."""

import pytest

from clipmill.engine.errors import InputError
from clipmill.tasks.ingest.link_secrets import public_link
from support.links import SIGNERS

FILE = "https://localhost/a.mp4"


@pytest.mark.parametrize("kind", SIGNERS)
@pytest.mark.parametrize("url", [FILE, "https://localhost/get?id=7", f"{FILE}?versionId=3"])
def test_signing_leaves_the_public_link_as_it_was(kind, url):
    assert public_link(SIGNERS[kind](url, "s3cret" * 4)) == url


@pytest.mark.parametrize(
    "text",
    [
        "videos/a.mp4?token=1",
        "https://www.youtube.com/watch?v=a-B_c123456",
        "https://localhost:81/@me/a.mp4?session=3&sign=hello&key=a.mp4&st=5&expires=2027",
        "https://localhost/get?hash=0123456789abcdef0123",
    ],
)
def test_what_is_no_secret_stays(text):
    assert public_link(text) == text


@pytest.mark.parametrize("password", ["p@ss", "p/ss", "p#ss", "p%40ss"])
def test_a_password_goes_even_if_it_is_not_escaped(password):
    assert public_link(f"https://me:{password}@localhost/a.mp4") == FILE


@pytest.mark.parametrize(("path", "end"), [("download", 2), ("video.mp4", 1)])
def test_a_token_that_names_the_video_still_tells_videos_apart(project, path, end):
    url = f"https://localhost/{path}?token=s3cret"
    project.write("clips.csv", f"clip_id,url,end\na,{url}1,1\nb,{url}2,{end}")
    first, second = project.rows("source url")
    assert first[0] != second[0]
    assert "s3cret" not in str([first, second])


def test_other_files_find_a_clip_under_any_signature(project):
    def signed(secret):
        return SIGNERS["s3"](FILE, secret)

    project.write("clips.csv", f"video,caption\n{signed('s3cret1')},one\n{signed('s3cret2')},two")
    fixes = f"label,{signed('s3cret3')},cat\ndrop,{signed('s3cret4').replace('a.mp4', 'b.mp4')},"
    project.write("fixes.csv", f"action,target,value\n{fixes}")
    dataset = project.load(corrections="fixes.csv")
    assert dataset.clips[["clip_id", "url", "label"]].values.tolist() == [[FILE, FILE, "cat"]]
    assert sorted(dataset.captions["raw"]) == ["one", "two"]
    assert "unknown clips: 'https://localhost/b.mp4' in" in dataset.notes[0]


@pytest.mark.parametrize("header", ["clip_id,path,split\n", "clip_id,path,start\n", ""])
def test_an_error_quotes_no_secret(project, header):
    project.write("clips.csv", f"{header}a,a.mp4,{SIGNERS['password'](FILE, 's3cret' * 9)}")
    with pytest.raises(InputError, match=f"'{FILE}'"):
        project.load()
