"""CVAT's XML exports as rows: one for each stretch of frames that has a label, or each image."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby, pairwise
from typing import Any
from xml.etree.ElementTree import Element

from clipmill.engine.errors import InputError
from clipmill.engine.user_files import reading
from clipmill.tasks.ingest.records import SPLIT_NAMES
from clipmill.tasks.ingest.sheets import Sheet, from_records

_VIDEO_FRAME = re.compile(r"frame_(\d+)")


@dataclass
class _Task:
    video: str
    split: str
    step: int
    offset: int
    """A project's export numbers the frames of a subset's tasks in one sequence."""
    tracks: dict[tuple[str, str], set[int]] = field(default_factory=lambda: defaultdict(set))
    """For each label and track, the frames that show it. Tags are the track `""`."""


def read_cvat(name: str, root: Element, notes: list[str]) -> Sheet:
    if root.tag != "annotations":
        raise InputError(f"{name} is XML, but not an export of CVAT 1.1.")
    with reading(name, "an export of CVAT"):
        tasks, rows = _tasks(root), []
        for element in root:
            task = tasks.get(element.get("task_id", "")) or next(iter(tasks.values()))
            if element.tag == "track":
                shown = _shown_frames(element, task.step)
                task.tracks[element.attrib["label"], element.attrib["id"]].update(shown)
            elif element.tag == "tag":
                task.tracks[element.attrib["label"], ""].add(int(element.attrib["frame"]))
            elif element.tag == "image":
                tags = [shape.attrib["label"] for shape in element.findall("tag") or element]
                if frame := _VIDEO_FRAME.fullmatch(element.attrib["name"]):
                    for label in tags:
                        task.tracks[label, ""].add(int(frame[1]))
                else:
                    rows.append({"path": element.get("name"), "labels": tags, "split": task.split})
    for task in tasks.values():
        if task.tracks and not task.video:
            raise InputError(f"{name} does not name its video. Export the task, and not a job.")
        rows += _rows(task)
    if any("start_frame" not in row and "video" in row for row in rows):
        notes.append(f"{name}: tags that are all on one frame of a video label the whole video.")
    return from_records(name, rows, "clip")


def _shown_frames(track: Element, step: int) -> Iterator[int]:
    """A shape lasts until the track's next one, since some files hold only the keyframes."""
    shapes = {int(shape.attrib["frame"]): shape for shape in track if "frame" in shape.attrib}
    frames = sorted(shapes)
    for frame, following in pairwise([*frames, max(frames, default=0) + step]):
        # A skeleton has no such attribute of its own, and its points do.
        outside = {part.get("outside") for part in shapes[frame].iter()}
        if shapes[frame].get("outside") != "1" and ("0" in outside or "1" not in outside):
            yield from range(frame, following, step)


def _tasks(root: Element) -> dict[str, _Task]:
    tasks, offsets = {}, Counter[str]()
    for task in root.findall("meta/task") or root.findall("meta/project/tasks/task") or [root]:
        subset = task.findtext("subset") or ""
        source = task.findtext("source") or root.findtext("meta/source") or task.findtext("name")
        step = int((task.findtext("frame_filter") or "step=1").removeprefix("step="))
        split = subset if subset.lower() in SPLIT_NAMES else ""
        tasks[task.findtext("id", "")] = _Task(source or "", split, step, offsets[subset])
        offsets[subset] += int(task.findtext("start_frame", 0)) + step * int(
            task.findtext("size", 0)
        )
    return tasks


def _rows(task: _Task) -> Iterator[dict[str, Any]]:
    file = {"video": task.video, "path": task.video, "split": task.split}
    frames = {frame for shown in task.tracks.values() for frame in shown}
    if len(frames) == 1 and not any(track for _, track in task.tracks):
        yield file | {"labels": [label for label, _ in task.tracks]}
        return
    windows = defaultdict(list)
    for (label, _), shown in task.tracks.items():
        # Within a run of neighbouring frames, this difference stays the same.
        for _, run in groupby(enumerate(sorted(shown)), lambda pair: pair[1] - pair[0] * task.step):
            numbers = [frame - task.offset for _, frame in run]
            windows[numbers[0], numbers[-1] + task.step].append(label)
    for (start, end), labels in sorted(windows.items()):
        yield file | {"start_frame": start, "end_frame": end, "labels": labels}
