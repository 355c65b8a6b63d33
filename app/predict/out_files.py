"""Answers as a CSV, Parquet, JSON or WebVTT file."""

import csv
import html
import io
import json
import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from clipmill.engine.errors import InputError
from clipmill.predict.inputs import Input
from clipmill.predict.viewer import Answer, Seen
from clipmill.storage.atomic import rewrite

COLUMNS = {
    **dict.fromkeys(["video", "clip_id"], pa.string()),
    **dict.fromkeys(["start", "end"], pa.float64()),
    **{"label": pa.string(), "probability": pa.float64()},
    **dict.fromkeys(["caption", "error"], pa.string()),
}
OPTIONAL_COLUMNS = {
    **{"labels": pa.list_(pa.string()), "unsure": pa.bool_()},
    **dict.fromkeys(["guess", "overall_label", "overall_caption"], pa.string()),
}
FORMULA_STARTS = ("=", "+", "-", "@")


def check_target(target: Path, inputs: Sequence[Input], read: Iterable[Path]) -> None:
    """Refuse before the long work what could not be written after it, or must not be."""
    if target.suffix.lower() not in _WRITERS:
        raise InputError(f"Cannot write {target}: its name must end in {', '.join(_WRITERS)}.")
    if target.suffix.lower() == ".vtt" and (videos := len({each.place for each in inputs})) > 1:
        raise InputError(
            f"A WebVTT file is for one video, and there are {videos:,}. "
            "Write CSV, Parquet or JSON, or predict for one video at a time."
        )
    if target.exists():
        if not target.is_file():
            raise InputError(f"Cannot write {target}: it is a folder or device, not a file.")
        files = {*read, *(Path(each.place) for each in inputs)}
        if any(file.exists() and file.samefile(target) for file in files):
            raise InputError(f"{target} is one of the inputs. Choose another name to write to.")
    try:
        folder = target.resolve().parent
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".", dir=folder) as scratch:
            Path(scratch, target.name).touch()
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}.") from error


def write(target: Path, results: Sequence[Seen]) -> None:
    rewrite(target, _WRITERS[target.suffix.lower()](results))


def _rows(results: Sequence[Seen]) -> Iterator[Answer]:
    """Yield a row for each span of a timeline, and one for any other answer."""
    for answer, seconds in results:
        video = answer["video"].encode(errors="backslashreplace").decode()  # if it is not UTF-8
        named = {"video": video, "clip_id": answer.get("clip_id")}
        start = answer.get("start", 0.0)
        whole = {"start": start, "end": round(start + seconds, 3)} if seconds else {}
        if "timeline" in answer:
            named |= {"overall_label": answer["label"], "overall_caption": answer["caption"]}
            yield from (named | span for span in answer["timeline"] or [whole])
        else:
            yield answer | whole | named


def _table(results: Sequence[Seen]) -> pa.Table:
    rows = list(_rows(results))
    used = {name for row in rows for name in row}
    used |= {"guess"} if "unsure" in used else set()
    optional = {name: kind for name, kind in OPTIONAL_COLUMNS.items() if name in used}
    return pa.Table.from_pylist(rows, pa.schema(COLUMNS | optional))


def _parquet(results: Sequence[Seen]) -> bytes:
    pq.write_table(_table(results), content := io.BytesIO())
    return content.getvalue()


def _csv(results: Sequence[Seen]) -> bytes:
    table, text = _table(results), io.StringIO()
    writer = csv.writer(text)
    writer.writerow(table.column_names)
    writer.writerows(map(_cell, row.values()) for row in table.to_pylist())
    return text.getvalue().encode()


def _cell(value: object) -> object:
    """An apostrophe keeps a spreadsheet from running text as a formula."""
    value = ";".join(value) if isinstance(value, list) else value
    is_formula = isinstance(value, str) and value.lstrip().startswith(FORMULA_STARTS)
    return f"'{value}" if is_formula else value


def _json(results: Sequence[Seen]) -> bytes:
    return json.dumps([answer for answer, _ in results], indent=2).encode() + b"\n"


def _webvtt(results: Sequence[Seen]) -> bytes:
    blocks = ["WEBVTT"]
    for start, end, lines in sorted(cue for seen in results for cue in _cues(seen)):
        # A blank line would end the cue, and `<`, `&` or `-->` would be read as markup.
        escaped = [html.escape(" ".join(line.split()), quote=False) for line in lines]
        if text := "\n".join(filter(None, escaped)):
            blocks.append(f"{clock(start)} --> {clock(end)}\n{text}")
    return ("\n\n".join(blocks) + "\n").encode()


def _cues(seen: Seen) -> Iterator[tuple[float, float, list[str]]]:
    answer, start = seen.answer, seen.answer.get("start", 0.0)
    if "timeline" in answer:
        for key, text in ("timeline", "label"), ("captions", "caption"):
            yield from ((s["start"], s["end"], [s[text] or ""]) for s in answer.get(key, ()))
    elif "error" not in answer:
        labels = "; ".join(answer["labels"]) if "labels" in answer else answer["label"]
        labels = answer["label"] if answer.get("unsure") else labels
        yield start, start + (seen.seconds or 1), [labels or "", answer["caption"] or ""]


def clock(seconds: float) -> str:
    minutes, milliseconds = divmod(round(1000 * seconds), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"


_WRITERS: dict[str, Callable[[Sequence[Seen]], bytes]] = {
    ".csv": _csv,
    ".parquet": _parquet,
    ".json": _json,
    ".vtt": _webvtt,
}
