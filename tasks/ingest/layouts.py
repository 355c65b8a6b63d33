"""The layouts of published datasets, as data for the one reader in `mapping`."""

from dataclasses import dataclass, field, replace

from clipmill.tasks.ingest.columns import KEY

FILE_NAME = "file name"
"""A column that holds the name of the list itself."""


@dataclass(frozen=True)
class Layout:
    name: str
    needs: tuple[str, ...] = ()
    """The columns by which it is recognised. `a.b` is the field `b` inside the column `a`."""
    roles: dict[str, str] = field(default_factory=dict)
    """The column of each role, if the file has that column."""
    file: str = ""
    """A regular expression that the file's name must match, if the columns are not enough."""
    has_more: bool = True
    """Whether the file may have other columns than those by which it is recognised."""
    line: str = ""
    """For a file without a header, a regular expression for a row whose cells are joined by
    tabs. Its named groups are the columns."""
    usual_names: bool = False
    """Whether the other roles are found by their usual names, as in a plain table."""
    lists: dict[str, str] = field(default_factory=dict)
    """For a column of text that holds a list, a regular expression for one item."""
    fields: dict[str, str] = field(default_factory=dict)
    """For a column of text, a regular expression whose named groups are its fields."""
    renamed: dict[str, dict[str, str]] = field(default_factory=dict)
    """For a column of codes, what they mean."""
    only: tuple[str, str] | None = None
    """A column and a regular expression. Rows that do not match are left out."""
    clip_id: str = ""
    """A template that begins with `video`, `file` (its path) or `name` (without folders), and may
    go on with `start`, `end` and `number`. A clip without times is named by the first alone."""
    seconds: float | None = None
    """The length of every clip, where the file gives only starts."""
    has_number_ids: bool = False
    """Whether its ids are numbers, which a spreadsheet may have written in another way."""
    label_noise: str = ""
    """Characters to remove from labels."""
    class_files: tuple[str, ...] = ()
    """The files that may name its class codes. `{label}` is the name of the label column."""
    is_published: bool = True
    """Whether its files come from others, so that the user cannot be asked to mend a row."""


TABLE = Layout("table", usual_names=True, is_published=False)
VIDEOFOLDER = Layout(
    "Hugging Face videofolder",
    needs=("file_name",),
    file=r"metadata\.\w+",
    roles={"path": "file_name", "caption": "text"},
    usual_names=True,
    is_published=False,
)
MSRVTT = replace(TABLE, name="MSR-VTT")
# These two describe the rows that `label_studio` and `cvat` make of an export.
_EXPORT_ROLES = {role: role for role in ("video", "path", "url", "labels", "split", "group")}
LABEL_STUDIO = Layout(
    "Label Studio",
    roles=_EXPORT_ROLES | {"start": "start", "end": "end", "caption": "caption"},
    clip_id="{file}_{start}_{end}",
)
CVAT = Layout(
    "CVAT",
    roles=_EXPORT_ROLES | {"start": "start_frame", "end": "end_frame"},
    clip_id="{file}_{start}_{end}",
)

_YOUTUBE_ID = r"[\w-]{11}"
_PADDED_ID = "{video}_{start:0>6}_{end:0>6}"  # as the usual downloaders of Kinetics name files
_ACTIVITYNET_KEY = {KEY: rf"(?:v_(?P<youtube_id>{_YOUTUBE_ID})|.*)"}
_VIDEO_FILE = r"[^\t]+\.(?i:avi|mp4|webm|mkv|mov|m4v|flv|mpe?g|wmv|gif|ogv|3gp|ts)"
_LABEL_MAPS = ("label_map*.txt", "classes.txt", "labels.txt")

_TIMED_SENTENCES = Layout(
    "ActivityNet Captions",
    needs=(KEY, "timestamps", "sentences"),
    fields=_ACTIVITYNET_KEY,
    roles={"video": KEY, "url": f"{KEY}.youtube_id", "window": "timestamps"}
    | {"caption": "sentences", "split": "subset"},
)
_VATEX = Layout(
    "VATEX",
    needs=("videoID", "enCap"),
    fields={"videoID": rf"(?P<youtube_id>{_YOUTUBE_ID})_(?P<start>\d+)_(?P<end>\d+)"},
    roles={"clip_id": "videoID", "url": "videoID.youtube_id", "caption": "enCap"}
    | {"start": "videoID.start", "end": "videoID.end"},
)
_SOMETHING = Layout(
    "Something-Something V2",
    needs=("id", "template", "placeholders"),
    roles={"clip_id": "id", "label": "template", "caption": "label"},
    has_number_ids=True,
    label_noise="[]",
)

LAYOUTS = (
    Layout(
        "Kinetics",
        needs=("youtube_id", "time_start", "time_end"),
        roles={"url": "youtube_id", "start": "time_start", "end": "time_end"},
        usual_names=True,
        clip_id=_PADDED_ID,
    ),
    Layout(
        "YouCook2",
        needs=(KEY, "annotations.segment", "annotations.sentence"),
        roles={"video": KEY, "url": "video_url", "window": "annotations.segment"}
        | {"caption": "annotations.sentence", "split": "subset"},
    ),
    Layout(
        "ActivityNet",
        needs=(KEY, "annotations[].segment", "annotations.label"),
        roles={"video": KEY, "url": "url", "window": "annotations.segment"}
        | {"label": "annotations.label", "split": "subset"},
    ),
    Layout(
        "Kinetics",
        needs=(KEY, "annotations.segment", "url"),
        roles={"video": KEY, "url": "url", "window": "annotations.segment"}
        | {"label": "annotations.label", "split": "subset"},
        clip_id=_PADDED_ID,
    ),
    Layout(
        "TACoS",
        needs=(KEY, "timestamps", "sentences", "fps", "num_frames"),
        has_more=False,
        roles={"video": KEY, "window": "timestamps", "fps": "fps", "caption": "sentences"},
    ),
    replace(_TIMED_SENTENCES, name="YouCook2", file=r"(yc2|youcook).*"),
    _TIMED_SENTENCES,
    Layout(
        "AudioSet",
        needs=("YTID", "start_seconds", "end_seconds", "positive_labels"),
        lists={"positive_labels": r'[^\s",;]+'},
        roles={"url": "YTID", "start": "start_seconds", "end": "end_seconds"}
        | {"labels": "positive_labels"},
        clip_id=_PADDED_ID,
        class_files=("class_labels_indices.csv", "ontology.json"),
    ),
    Layout(
        "WebVid",
        needs=("videoid", "name", "contentUrl"),
        roles={"clip_id": "videoid", "url": "contentUrl", "caption": "name"},
        has_number_ids=True,
    ),
    _VATEX,
    replace(_VATEX, needs=("videoID",), file=r"vatex.*without_annotations.*"),
    Layout(
        "Panda-70M",
        needs=("videoID", "url", "timestamp", "caption"),
        roles={"video": "videoID", "url": "url", "window": "timestamp", "caption": "caption"},
    ),
    Layout(
        "MSVD",
        needs=("VideoID", "Start", "End", "Language", "Description"),
        only=("Language", "english"),
        roles={"url": "VideoID", "start": "Start", "end": "End", "caption": "Description"},
    ),
    Layout(
        "Charades",
        needs=("id", "subject", "scene", "actions"),
        lists={"actions": r"[^;]+"},
        fields={"actions": r"(?P<class>\S+) +(?P<start>\S+) +(?P<end>\S+)"},
        roles={"video": "id", "label": "actions.class"}
        | {"start": "actions.start", "end": "actions.end"},
        class_files=("Charades*_classes.txt",),
    ),
    Layout(
        "EPIC-KITCHENS-100",
        needs=("narration_id", "video_id", "start_timestamp", "stop_timestamp"),
        roles={"clip_id": "narration_id", "video": "video_id", "label": "verb"}
        | {"start": "start_timestamp", "end": "stop_timestamp", "caption": "narration"},
        class_files=("EPIC*_{label}es.csv",),
    ),
    _SOMETHING,
    replace(_SOMETHING, needs=("id",), file=r"(something-something.*)?test\.json", has_more=False),
    VIDEOFOLDER,
    replace(
        VIDEOFOLDER,
        needs=("video_file_name",),
        roles={"path": "video_file_name", "caption": "text"},
    ),
    Layout(
        "VGGSound",
        line=rf"(?P<youtube_id>{_YOUTUBE_ID})_(?P<start>\d{{6}})(?i:\.mp4)?\t(?P<label>[^\t]+)",
        roles={"url": "youtube_id", "start": "start", "label": "label"},
        seconds=10,
        clip_id="{video}_{start:0>6}",
    ),
    Layout(
        "VGGSound",
        line=rf"(?P<youtube_id>{_YOUTUBE_ID})\t(?P<start>\d+)\t(?P<label>[^\t]+)"
        r"\t(?P<split>(?i:train|test))",
        roles={"url": "youtube_id", "start": "start", "label": "label", "split": "split"},
        seconds=10,
        clip_id="{video}_{start:0>6}",
    ),
    Layout(
        "UCF101",
        line=r"(?P<file>(?P<folder>\w+)[/\\]v_\w+_g\d\d_c\d\d\.\w+)(?:\s+\d+)?",
        roles={"path": "file", "label": "folder"},
        clip_id="{name}",
    ),
    Layout(
        "HMDB51",
        file=r".+_test_split\d\.\w+",
        line=rf"(?P<file>{_VIDEO_FILE})\s+(?P<split>[012])",
        fields={FILE_NAME: r"(?P<class>.+)_test_split\d\.\w+"},
        renamed={"split": {"0": "unused", "1": "train", "2": "test"}},
        only=("split", "train|test"),
        roles={"video": "file", "label": f"{FILE_NAME}.class", "split": "split"},
    ),
    Layout(
        "Something-Something V2",
        line=r"(?P<id>\d+)\t(?P<template>[A-Z][^\t]*)",
        file=r"(something-something.*|test-answers)\.csv",
        roles={"clip_id": "id", "label": "template"},
        label_noise="[]",
    ),
    Layout(
        "mmaction2 videos",
        line=rf"(?P<file>{_VIDEO_FILE})(?P<classes>(?:\s+\d+)*)(?:\s+-1)?",
        lists={"classes": r"\d+"},
        roles={"path": "file", "video": "file", "labels": "classes"},
        class_files=_LABEL_MAPS,
    ),
    Layout(
        "mmaction2 raw frames",
        line=r"(?P<folder>[^\s,;]+)\s+(?P<frames>\d+)(?:(?P<classes>(?:\s+\d+)+)|\s+-1)",
        lists={"classes": r"\d+"},
        roles={"path": "folder", "video": "folder", "labels": "classes"},
        class_files=_LABEL_MAPS,
    ),
    Layout(
        "mmaction2 videos",
        line=r"(?P<name>[^\s,;]+) +(?P<class>\d+)",
        roles={"clip_id": "name", "label": "class"},
        class_files=_LABEL_MAPS,
    ),
)
