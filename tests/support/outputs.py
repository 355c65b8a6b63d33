"""Each stage's output on fixed input, in brief, beside the versions that it was made with."""

import json
import re
import tarfile
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd

from clipmill.engine.registry import load_registry
from clipmill.media.sampling import sample
from clipmill.models import hardware
from clipmill.models.catalogue import MODELS
from clipmill.storage.fingerprints import digest
from clipmill.tasks.evaluate.scores import score_captions
from support.misread import MISREAD
from support.project import Project
from support.servers import serve

FIXTURES = Path(__file__).parents[1] / "fixtures"
RECORD = FIXTURES / "outputs.json"
# By how much a number may differ on another processor, or with another release of a library.
TOLERANCES = {
    "frames": 3,
    "features": 0.002,
    "train": 0.005,
    "timelines": 0.05,
    "evaluate": 0.01,
    "predict": 0.01,
}
# These trials wake the stages that are otherwise idle.
WINDOWS = {"segment.by": "windows", "segment.seconds": 0.3, "segment.stride": 0.2}
EVENTS = {
    "data.background": "calm",
    "data.unlabelled": "../data/videos",
    "segment.min_seconds": 1,  # Background like the events would give ties that rounding breaks.
    "train.models": "vote",
}
SETTINGS = {
    "device": "cpu",
    "features.precision": "float32",
    "balance.method": "weights",
    "train.models": list(MODELS),
    "train.width": 8,
    "train.dropout": 0,
    "evaluate.samples": 0,
}
CAPTIONS = ["A {} box moves.", "the box is {}", "a {} box slides", "a {} box slieds", "una caja"]


def versions(stage):
    """A stage's output may also follow a change in any stage before it."""
    return {each.name: each.stage.version for each in load_registry().graph.needed_for([stage])}


def recorded():
    return json.loads(RECORD.read_text())


def differences(stage, before, now):
    """Name the parts of a recorded output that have changed."""

    def agree(old, new):
        if isinstance(old, str) or np.shape(old) != np.shape(new):
            return old == new
        return np.allclose(old, new, rtol=0, atol=TOLERANCES.get(stage, 0))

    return [name for name in before if not agree(before[name], now.get(name))]


def outputs(folder):
    """Return by stage its named parts: a hash of what is exact, or else a list of numbers."""
    project = _run(folder)
    workspace = project.open()

    def exact(*names, without=()):
        tables = {n: workspace.table(n).drop(columns=without, errors="ignore") for n in names}
        return {name: digest(table.to_json(double_precision=6)) for name, table in tables.items()}

    history, predictions = workspace.table("history"), workspace.table("predictions")
    captions = score_captions(["a red box", "box"], [CAPTIONS[:2], CAPTIONS[1:]], "a box", False)
    findings = workspace.table("audit").drop(columns=["score", "reason"])
    pieces, events = project.open(WINDOWS).table("clips"), project.open(EVENTS)
    report = (project.workspace / "report.html").read_text()
    return {
        "ingest": exact("clips", "raw_captions", without=["url", "labels"]),
        "download": exact("download", without=["video", "file"]),
        "segment": {"clips": digest(pieces[["clip_id", "label", "split"]].to_json())},
        "frames": exact("frames", without=["pixels", "background"]) | _frames(workspace, folder),
        "captions": exact("captions", "spelling"),
        "vocabulary": exact("vocabulary", "unknown_words"),
        "balance": exact("balance", "classes"),
        "features": {
            layer: _sketch(workspace.features("c0-0", layer)) for layer in ("pool5", "fc7")
        },
        "audit": {"findings": digest(sorted(findings.to_csv(index=False).splitlines()))},
        "train": {
            model: _numbers(rows[["train_loss", "validate_loss"]])
            for model, rows in history.groupby("model")
        },
        "evaluate": exact("metrics", without=["value", "low", "high", "baseline"])
        | {"captions": _numbers([score.value for score in captions])}
        | {
            model: _numbers(list(rows["probabilities"]))
            for model, rows in predictions.query("task == 'class'").groupby("model")
        },
        "timelines": {"spans": _numbers(events.table("spans")[["start", "end", "probability"]])},
        "predict": {"probabilities": _numbers(list(events.table("predict")["probabilities"]))},
        "report": {"headings": digest(re.findall(r"<(?:h[1-3]|th)\b[^>]*>([^<\d]*)", report))},
    }


def _run(folder):
    # The videos are stored ones, since an encoder does not repeat itself exactly.
    with tarfile.open(FIXTURES / "format-1.tar.xz") as archive:
        archive.extractall(folder, [member for member in archive if "data/" in member.name])
    project = Project(folder)
    windows = pd.DataFrame({"start": [0, 0.2, 0.5], "end": [0.4, 0.9, None]}).reset_index()
    clips = project.read("clips").merge(windows, how="cross")
    clips["group"] = clips["clip_id"]
    clips["clip_id"] += "-" + clips["index"].astype(str)
    clips.loc[len(clips)] = {**clips.iloc[-1], "clip_id": "copy", "split": "train"}
    captions = [
        (clip.clip_id, text.format(clip.label)) for clip in clips.itertuples() for text in CAPTIONS
    ]
    project.write("captions", pd.DataFrame(captions, columns=["clip_id", "caption"]))
    project.configure(SETTINGS)
    # Training would use bfloat16 on the processors that have it.
    with (
        serve(project.data) as site,
        mock.patch.object(hardware, "_processor_has", lambda *_: False),
    ):
        clips.loc[1, "path"] = site.url(clips.loc[1, "path"])
        project.write("clips", clips)
        project.run()
        project.run("segment", overrides=WINDOWS)
        project.run("predict", overrides=EVENTS)
    return project


def _frames(workspace, folder):
    """Features are keyed on the pixels, so those of ordinary clips must not move at all."""
    ordinary = digest([pixels.hex() for pixels in workspace.table("frames")["pixels"]])
    unusual = {
        video.name: sample(video.write(folder), 1, 3, count=2, size=48).pixels.mean((1, 2))
        for video in MISREAD
    }
    backgrounds = [
        np.frombuffer(b, np.uint8).mean() for b in workspace.table("frames")["background"]
    ]
    return {"pixels": ordinary, "backgrounds": _numbers(backgrounds, 0)} | {
        name: _numbers(means, 0) for name, means in unusual.items()
    }


def _sketch(features):
    """Return the features' size, and their direction along a few fixed random ones."""
    flat = features.ravel().astype(float)
    signs = np.random.RandomState(0).choice([-1, 1], (8, len(flat)))
    length = np.linalg.norm(flat)
    return _numbers([np.log(length), *signs @ flat / length])


def _numbers(values, digits=4):
    return np.asarray(values, float).ravel().round(digits).tolist()
