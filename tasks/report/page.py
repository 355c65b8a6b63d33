"""Gathering what the report shows, and filling in its template."""

import platform
from importlib.metadata import version
from operator import itemgetter
from typing import Any

import pandas as pd

from clipmill.storage.fingerprints import digest
from clipmill.tasks.audit import page as audit
from clipmill.tasks.audit.templates import fill, strips
from clipmill.tasks.evaluate.headline import (
    LOWER_IS_BETTER,
    TITLES,
    differs_on_new_scenes,
    final_split,
)
from clipmill.tasks.report import charts
from clipmill.tasks.report.inputs import Inputs
from clipmill.tasks.segment.pieces import inherited

SAMPLES, SAMPLE_REFERENCES, SHOWN_FINDINGS = 8, 3, 4
LISTED_CHANGES, LISTED_CLIPS = 40, 8
PACKAGES = ("clipmill", "prefect", "torch", "timm", "av", "yt-dlp", "symspellpy", "gensim")


def render(inputs: Inputs) -> str:
    clips = inputs.clips.query("not pretrain")
    classes = inputs.classes.read_table()
    usable = clips[clips["clip_id"].isin(list(inputs.frames))]
    histories = [file.read_table() for file in inputs.history.values()]
    by_labels = [t for file in inputs.learning_curves.values() if len(t := file.read_table()) > 1]
    return fill(
        "report/report.html",
        listed=len(clips),
        usable=len(usable),
        splits=usable["split"].value_counts().to_dict(),
        audit=audit.section(inputs.frames, inputs.audit.read_table(), SHOWN_FINDINGS),
        notes=inputs.notes,
        distribution=charts.class_distribution(classes) if len(classes) else None,
        dropped=list(classes["label"][classes["class_id"] < 0]),
        curves=[charts.training_curve(history) for history in histories if len(history)],
        learning_curves=charts.learning_curves(by_labels) if by_labels else None,
        **_results(inputs),
        spelling=_spelling(inputs),
        failures=_failures(inputs.failures),
        settings=inputs.settings,
        versions={"python": platform.python_version()} | {name: version(name) for name in PACKAGES},
    )


def _results(inputs: Inputs) -> dict[str, Any]:
    if not inputs.metrics:
        return {"comparisons": {}, "classifiers": [], "samples": []}
    metrics, predictions, class_metrics, event_metrics = (
        pd.concat(final_split(file.read_table()) for file in files.values())
        for files in (
            inputs.metrics,
            inputs.predictions,
            inputs.class_metrics,
            inputs.event_metrics,
        )
    )
    return {
        "comparisons": {
            task: _comparison(rows)
            for task in ("class", "event", "caption", "retrieval")
            if len(rows := metrics[metrics["task"] == task])
        },
        "classifiers": [
            {"name": model} | _classifier(rows, class_metrics[class_metrics["model"] == model])
            for model, rows in predictions[predictions["task"] == "class"].groupby("model")
        ],
        "events": event_metrics.to_dict("records"),
        "samples": _samples(inputs, predictions[predictions["task"] == "caption"]),
    }


def _classifier(predictions: pd.DataFrame, each: pd.DataFrame) -> dict[str, Any]:
    classes, multi_label = list(each["label"]), each["threshold"].notna().any()
    if multi_label:
        overview = {"Average precisions": charts.average_precisions(each, len(predictions))}
    else:
        overview = {"Confusion matrix": charts.confusion(predictions, classes)}
    curves = {"Precision-recall curves": charts.precision_recall(predictions, classes)}
    return {
        "multi_label": multi_label,
        "charts": overview | curves,
        "classes": each.to_dict("records"),
    }


def _comparison(metrics: pd.DataFrame) -> dict[str, Any]:
    models = {
        model: rows.set_index("metric").to_dict("index") for model, rows in metrics.groupby("model")
    }
    by_metric = metrics.groupby("metric")
    # This baseline is not from guessing, and each model has its own.
    baseline = by_metric["baseline"].first().drop("calibration_error", errors="ignore")
    return {
        "titles": {name: title for name, title in TITLES.items() if name in set(metrics["metric"])},
        "models": models,
        "new_scenes": differs_on_new_scenes(metrics),
        "best": {
            name: v.min() if name in LOWER_IS_BETTER else v.max() for name, v in by_metric["value"]
        },
        "baseline": baseline.to_dict(),
        **{
            column: metrics[column].iloc[0] for column in ("split", "scored", "listed", "corrected")
        },
    }


def _samples(inputs: Inputs, predictions: pd.DataFrame) -> list[dict[str, Any]]:
    """Choose clips by a hash of their ids, so that the good ones are not favoured."""
    chosen = sorted(set(predictions["clip_id"]), key=digest)[:SAMPLES]
    written = inherited(inputs.captions.read_table(), inputs.clips)
    return [
        {
            "clip_id": clip_id,
            "strip": strip,
            "captions": predictions[predictions["clip_id"] == clip_id].to_dict("records"),
            "references": list(written["raw"][written["clip_id"] == clip_id][:SAMPLE_REFERENCES]),
        }
        for clip_id, strip in strips(inputs.frames, chosen).items()
    ]


def _spelling(inputs: Inputs) -> dict[str, Any]:
    captions, changes = inputs.captions.read_table(), inputs.spelling.read_table()
    known, unknown = (f.read_table()["count"] for f in (inputs.vocabulary, inputs.unknown_words))
    frequent = changes.groupby(["word", "replacement"]).size().nlargest(LISTED_CHANGES)
    return {
        "captions": len(captions),
        "foreign": int((~captions["english"]).sum()),
        "changes": len(changes),
        "frequent": list(frequent.items()),
        "vocabulary": len(known),
        "unknown": unknown.sum() / max(known.sum() + unknown.sum(), 1),
    }


def _failures(failures: pd.DataFrame) -> list[dict[str, Any]]:
    causes = ["stage", "reason", "permanent"]
    groups = [
        dict(
            zip(causes, cause, strict=True), clips=len(ids), examples=", ".join(ids[:LISTED_CLIPS])
        )
        for cause, ids in failures.groupby(causes)["clip_id"]
    ]
    return sorted(groups, key=itemgetter("clips"), reverse=True)
