"""Label Studio's exports (JSON, JSON-MIN and CSV) as rows: one for each region, or else task."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from clipmill.engine.errors import InputError
from clipmill.engine.user_files import reading
from clipmill.engine.wording import counted
from clipmill.tasks.ingest.columns import CLIPS, ColumnError, plain
from clipmill.tasks.ingest.folders import MEDIA_SUFFIXES, suffix
from clipmill.tasks.ingest.nesting import parsed
from clipmill.tasks.ingest.sheets import Sheet, from_records, non_empty

type Record = dict[str, Any]
type Window = tuple[float | None, float | None]

_BOOKKEEPING = {"id", "annotator", "annotationid", "createdat", "updatedat", "leadtime"}
_LABEL_KEYS = ("choices", "labels", "timelinelabels", "rectanglelabels")
_MEDIA_KEYS = ("video", "video_url", "image")
_UPLOAD = re.compile(r"/data/upload/(?:\d+/)?((?:[0-9a-f]{8}-)?(.+))")
_SOURCE_IN_HTML = re.compile(r"""<(?:video|source)\b[^>]*\bsrc=['"]([^'"]+)""")
_WHOLE: Window = (None, None)


def is_label_studio(sheet: Sheet) -> bool:
    names = set(sheet.header)
    is_full = {"data", "annotations"} <= names and isinstance(sheet.values("data")[0], dict)
    return is_full or {"annotator", "annotationid"} <= set(map(plain, names))


def read_label_studio(sheet: Sheet, fps: float | None, notes: list[str]) -> Sheet:
    tasks: dict[object, tuple[int, Record, list[Record]]] = {}
    repeated = 0
    with reading(sheet.name, "an export of Label Studio"):
        rows_in = zip(sheet.numbers, sheet.records(), sheet.values("id"), strict=True)
        for number, record, task_id in rows_in:
            if "data" not in record and not non_empty(record.values()):
                continue
            data, annotations = _full(record) if "data" in record else _minimal(record)
            key = task_id or (sheet.unit, number)
            repeated += key in tasks or len(annotations) > 1
            tasks[key] = number, data, annotations[-1] if annotations else []
        files = {
            key: _file(data, f"{sheet.name}, {sheet.unit} {number}")
            for key, (number, data, _) in tasks.items()
        }
        uploads = Counter(
            path for path, _ in {(f.get("path"), f.get("video")) for f in files.values()}
        )
        rows, numbers = [], []
        for key, (number, data, results) in tasks.items():
            if uploads[(file := files[key]).get("path")] > 1 and "video" in file:
                file["path"] = file["video"]  # Only the upload's prefix tells these apart.
            for row in _rows(sheet.name, data, results, fps):
                rows.append(row | file)
                numbers.append(number)
    if repeated:
        notes.append(
            f"{sheet.name}: used the ground truth or else the last annotation of "
            f"{counted(repeated, 'task')} with several."
        )
    return from_records(sheet.name, rows, sheet.unit, numbers)


def _full(task: Record) -> tuple[Record, list[list[Record]]]:
    """Return a task's data, and the results of each annotation, with the one that counts last."""
    kept = [each for each in task["annotations"] or [] if not each.get("was_cancelled")]
    kept.sort(key=lambda each: (bool(each.get("ground_truth")), each.get("updated_at") or ""))
    return task["data"], [
        [{"name": r.get("from_name")} | r["value"] for r in each["result"] if "value" in r]
        for each in kept
    ]


def _minimal(row: Record) -> tuple[Record, list[list[Record]]]:
    """JSON-MIN and CSV mix data and results, and write a single choice or text without its type."""
    data, results = {}, []
    for name, cell in row.items():
        if plain(name) in _BOOKKEEPING or (value := parsed(cell)) in (None, ""):
            continue
        values = value if isinstance(value, list) else [value]
        roles = CLIPS.match([name])
        if values and all(isinstance(each, dict) for each in values):
            results += [{"name": name} | each for each in values]
        elif name.lower().startswith("choice") or roles.keys() & {"label", "labels"}:
            results.append({"name": name, "choices": values})
        elif "caption" in roles:
            results.append({"name": name, "text": values})
        else:
            data[name] = value
    return data, [results]


def _file(data: Record, where: str) -> Record:
    """Return the columns that say where a task's video is."""
    texts = [value for value in data.values() if isinstance(value, str)]
    named = [data[key] for key in _MEDIA_KEYS if data.get(key)]
    named += [text for text in texts if suffix(text) in MEDIA_SUFFIXES]
    if not named:
        raise InputError(f"{where}: the task's data names no video or image.")
    address = tag[1] if (tag := _SOURCE_IN_HTML.search(named[0])) else named[0]
    parts = urlsplit(address)
    if parts.path.startswith("/data/local-files"):
        return {"path": parse_qs(parts.query)["d"][0]}
    if upload := _UPLOAD.fullmatch(unquote(parts.path)):
        return {"video": upload[1], "path": upload[2]}
    if parts.scheme in ("http", "https"):
        return {"url": address}
    # A bucket's objects are looked for in data.videos, under their keys.
    path = parts.path.lstrip("/") if parts.netloc else address
    return {"video": path, "path": path}


def _rows(name: str, data: Record, results: list[Record], fps: float | None) -> Iterator[Record]:
    """Each control also gets a column under its own name, for `data.columns` to choose."""
    rates = (
        r["framesCount"] / r["duration"]
        for r in results
        if r.get("framesCount") and r.get("duration")
    )
    fps = (
        fps
        or data.get("fps")
        or data.get("framerate")
        or data.get("frameRate")
        or next(rates, None)
    )
    regions: dict[Window, Record] = defaultdict(lambda: defaultdict(list))
    for result in results:
        labels = [label for key in _LABEL_KEYS for label in result.get(key, [])]
        labels += [path[-1] for path in result.get("taxonomy", [])]
        texts = result.get("text", [])
        for window in _windows(name, result, fps and float(fps)):
            regions[window]["labels"] += labels
            regions[window]["caption"] += texts if isinstance(texts, list) else []
            if result["name"] not in ("labels", "caption"):
                regions[window][result["name"]] += labels or texts
    whole = regions.pop(_WHOLE, {})
    own = {key: v for key, v in data.items() if key.lower() not in (*_MEDIA_KEYS, "path", "url")}
    shared = {key: value for key, value in whole.items() if key not in ("labels", "caption")}
    for (start, end), found in (regions or {_WHOLE: whole}).items():
        times = {} if start is None else {"start": start, "end": end}
        yield own | shared | times | {key: value for key, value in found.items() if value}


def _windows(name: str, result: Record, fps: float | None) -> Iterator[Window]:
    """Label Studio counts frames from 1, and a range includes its last frame."""
    if "ranges" in result:
        if not fps:
            raise ColumnError(
                f"{name}: the ranges of {result['name']!r} count frames, and the export does not "
                "give their rate. Set data.fps to the frameRate of the project's Video tag, "
                "which is 24 if the tag has none."
            )
        yield from (((r["start"] - 1) / fps, r["end"] / fps) for r in result["ranges"])
    elif keyframes := result.get("sequence"):
        last = keyframes[-1]
        seconds, start = last["time"] / last["frame"] if last.get("time") else 1 / (fps or 24), None
        for keyframe in keyframes:
            start = (keyframe["frame"] - 1) * seconds if start is None else start
            if not keyframe.get("enabled", True):  # The box is not carried beyond this frame.
                yield start, keyframe["frame"] * seconds
                start = None
        if start is not None:
            yield start, result.get("duration")
    else:
        yield result.get("start"), result.get("end")
