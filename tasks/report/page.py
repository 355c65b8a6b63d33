"""Gathering what the report shows, and filling in its template."""

import platform
from importlib.metadata import version
from operator import itemgetter
from typing import Any

import pandas as pd

from clipmill.engine.run import Run
from clipmill.storage.fingerprints import digest
from clipmill.tasks.evaluate.headline import TITLES, final_split
from clipmill.tasks.report import audit, charts
from clipmill.tasks.report.templates import fill, strips

SAMPLES, SAMPLE_REFERENCES, SHOWN_FINDINGS = 8, 3, 4
LISTED_CHANGES, LISTED_CLIPS = 40, 8
PACKAGES = ("clipmill", "prefect", "torch", "timm", "av", "yt-dlp", "symspellpy", "gensim")


def render(run: Run, settings: dict[str, Any]) -> str:
    clips = run.table("ingest", "clips").query("not pretrain")
    classes = run.table("balance", "classes")
    usable = clips[clips["clip_id"].isin(list(run.rows("features")))]
    history = _gathered(run, "train", "history")
    return fill(
        "report.html",
        listed=len(clips),
        usable=len(usable),
        splits=usable["split"].value_counts().to_dict(),
        audit=audit.section(run, run.table("audit", "audit"), SHOWN_FINDINGS),
        notes=run.notes,
        distribution=charts.class_distribution(classes) if len(classes) else None,
        dropped=list(classes["label"][classes["class_id"] < 0]),
        curves=[charts.training_curve(table) for table in history.values()],
        **_results(run, list(classes["label"][classes["class_id"] >= 0])),
        spelling=_spelling(run),
        failures=_failures(run.failures()),
        settings=settings,
        versions={"python": platform.python_version()} | {name: version(name) for name in PACKAGES},
    )


def _gathered(run: Run, stage: str, table: str) -> dict[str, pd.DataFrame]:
    bundles = sorted(run.job_outputs[stage].bundles.items())
    return {job: pd.read_parquet(bundle.folder / f"{table}.parquet") for job, bundle in bundles}


def _results(run: Run, classes: list[str]) -> dict[str, Any]:
    if not run.job_outputs["evaluate"].bundles:
        return {"comparisons": {}, "classifiers": [], "samples": []}
    metrics, predictions, class_metrics = (
        pd.concat(map(final_split, _gathered(run, "evaluate", table).values()))
        for table in ("metrics", "predictions", "class_metrics")
    )
    return {
        "comparisons": {
            task: _comparison(rows)
            for task in ("class", "caption")
            if len(rows := metrics[metrics["task"] == task])
        },
        "classifiers": [
            {
                "name": model,
                "confusion": charts.confusion(rows, classes),
                "precision_recall": charts.precision_recall(rows, classes),
                "classes": class_metrics[class_metrics["model"] == model].to_dict("records"),
            }
            for model, rows in predictions[predictions["task"] == "class"].groupby("model")
        ],
        "samples": _samples(run, predictions[predictions["task"] == "caption"]),
    }


def _comparison(metrics: pd.DataFrame) -> dict[str, Any]:
    models = {
        model: rows.set_index("metric").to_dict("index") for model, rows in metrics.groupby("model")
    }
    return {
        "titles": {name: title for name, title in TITLES.items() if name in set(metrics["metric"])},
        "models": models,
        "best": metrics.groupby("metric")["value"].max().to_dict(),
        "baseline": metrics.groupby("metric")["baseline"].first().to_dict(),
        **{
            column: metrics[column].iloc[0] for column in ("split", "scored", "listed", "corrected")
        },
    }


def _samples(run: Run, predictions: pd.DataFrame) -> list[dict[str, Any]]:
    """Choose clips by a hash of their ids, so that the good ones are not favoured."""
    chosen = sorted(set(predictions["clip_id"]), key=digest)[:SAMPLES]
    written = run.table("captions", "captions")
    return [
        {
            "clip_id": clip_id,
            "strip": strip,
            "captions": predictions[predictions["clip_id"] == clip_id].to_dict("records"),
            "references": list(written["raw"][written["clip_id"] == clip_id][:SAMPLE_REFERENCES]),
        }
        for clip_id, strip in strips(run, chosen).items()
    ]


def _spelling(run: Run) -> dict[str, Any]:
    captions, changes = run.table("captions", "captions"), run.table("captions", "spelling")
    known, unknown = (run.table("vocabulary", t)["count"] for t in ("vocabulary", "unknown_words"))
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
