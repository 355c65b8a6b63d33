"""One model's predictions and scores on the validation and test splits."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import torch

from clipmill.engine import progress
from clipmill.engine.stage import Job
from clipmill.models.matching import query_bank
from clipmill.models.retrieval import Retrieval
from clipmill.tasks.evaluate import multi_label, scores
from clipmill.tasks.evaluate.calibration_error import score_calibration
from clipmill.tasks.evaluate.events import score_events
from clipmill.tasks.evaluate.inputs import HELD_OUT, Inputs, Recordings
from clipmill.tasks.evaluate.retrieval import rank_clips, score_ranks
from clipmill.tasks.evaluate.scenes import new_scenes
from clipmill.tasks.evaluate.schemas import NEW_SCENE_COLUMNS, SCHEMAS
from clipmill.tasks.evaluate.settings import EvaluateSettings
from clipmill.tasks.features.device import choose_device
from clipmill.tasks.features.text import load_text_encoder
from clipmill.tasks.train.examples import Examples
from clipmill.tasks.train.model import Card, Model, Prediction, random_state_lock, read_inputs

Tables = dict[str, pd.DataFrame]
Scored = tuple[str, str, Tables]  # with their split and task


def evaluate_model(inputs: Inputs, job: Job) -> None:
    folder, device = inputs.model[0].path.parent, choose_device(job.context.device)
    with random_state_lock:  # A search runs on the CPU.
        model = Model.load(folder, inputs.spec, torch.device("cpu") if inputs.clip else device)
    examples = Examples(inputs.clips, inputs.captions, model.card.classes, inputs.label_sets)
    score = _score_searches if inputs.spec.retrieves else _score_answers
    rows: dict[str, list[Any]] = {table: [] for table in SCHEMAS}
    for split, task, tables in score(model, examples, inputs):
        for name, table in tables.items():
            coverage = inputs.coverage["class" if task == "class" else "caption"][split]
            counts = {"scored": tables["predictions"]["clip_id"].nunique(), **coverage}
            table = table.assign(model=job.name, split=split, task=task, **counts)
            rows[name] += table.to_dict("records")
    for split in HELD_OUT:  # Events have counts of their own, which are of recordings.
        for name, table in _events(inputs.recordings, split, model.card).items():
            rows[name] += table.assign(model=job.name, split=split, task="event").to_dict("records")
    for name, schema in SCHEMAS.items():
        pq.write_table(pa.Table.from_pylist(rows[name], schema), job.folder / f"{name}.parquet")


def _score_answers(model: Model, examples: Examples, inputs: Inputs) -> Iterator[Scored]:
    settings, training = inputs.settings or EvaluateSettings(), examples.within(["train"])
    fixed = scores.best_fixed_caption(training.captions) if model.card.words else ""
    new = new_scenes(inputs.frames, examples.within(["test"]).clip_ids, training.clip_ids)
    for split in HELD_OUT:
        held_out = examples.within([split])
        answers = model.predict(read_inputs(inputs.features, held_out.clip_ids), settings)
        clip_ids = progress.track(held_out.clip_ids, f"evaluate {model.card.name}", "clips")
        predicted = dict(zip(clip_ids, answers, strict=True))
        meteor = settings.meteor and split == "test"
        scorers = {
            "class": partial(_classes, predicted=predicted, training=training, card=model.card),
            "caption": partial(_captions, predicted=predicted, fixed=fixed, meteor=meteor),
        }
        for task, score in scorers.items():
            tables = score(held_out)
            if tables and split == "test":
                tables |= _with_new_scenes(tables, held_out.only(new), score)
            yield split, task, tables


def _score_searches(model: Model, examples: Examples, inputs: Inputs) -> Iterator[Scored]:
    """There is no score on new scenes, since fewer clips to choose from make a search easier."""
    (network,) = model.network.eval()
    assert isinstance(network, Retrieval) and inputs.clip
    encoder = load_text_encoder(inputs.clip)
    with torch.no_grad():
        bank = network.queries(encoder(query_bank()))
    for split in HELD_OUT:
        if len(captions := examples.within([split]).captions):
            ranked = rank_clips(network, encoder, bank, inputs.features, captions)
            metrics = pd.DataFrame(score_ranks(ranked))
            yield split, "retrieval", {"predictions": ranked, "metrics": metrics}


def _with_new_scenes(tables: Tables, new: Examples, score: Callable[[Examples], Tables]) -> Tables:
    """Mark the predictions for the `new` clips, and put their scores beside those of all clips."""
    is_new, metrics = tables["predictions"]["clip_id"].isin(new.clip_ids), tables["metrics"]
    theirs = (tables if is_new.all() else score(new)).get("metrics", pd.DataFrame())
    if not theirs.empty:
        theirs = theirs.rename(columns=NEW_SCENE_COLUMNS)
        metrics = metrics.merge(theirs, on="metric", how="left")
    return {
        "predictions": tables["predictions"].assign(new_scene=is_new),
        "metrics": metrics.assign(new_scene_clips=is_new.sum()),
    }


def _classes(
    examples: Examples, predicted: dict[str, Prediction], training: Examples, card: Card
) -> Tables:
    """Score the labelled clips of `examples`, which may be any part of a split."""
    examples, names = examples.labelled(), np.array(card.classes)
    if examples.clips.empty:
        return {}
    probabilities = np.array([predicted[clip_id].probabilities for clip_id in examples.clip_ids])
    likeliest, learned = probabilities.argmax(1), training.labelled()
    predictions = examples.clips[["clip_id"]].assign(
        prediction=names[likeliest],
        probability=probabilities.max(1),
        probabilities=probabilities.tolist(),
    )
    if card.shape.multi_label:
        flags, chosen = examples.label_matrix(), card.chosen(probabilities)
        predictions["labels"] = [list(card.labels(row)) for row in probabilities]
        predictions["true_labels"] = [names[row].tolist() for row in flags]
        metrics = multi_label.score_labels(flags, probabilities, chosen, learned.label_matrix())
        each = multi_label.score_each_label(flags, probabilities, chosen, card.classes)
        each["threshold"] = card.thresholds
    else:
        truth = examples.clips["class_id"].to_numpy()
        predictions["truth"] = names[truth]
        # A model that has only the names of its classes is compared with the split's largest.
        largest = int(
            np.bincount(learned.clips["class_id"] if learned.clip_ids else truth).argmax()
        )
        metrics = scores.score_classes(truth, likeliest, largest)
        each = scores.score_each_class(truth, likeliest, card.classes)
        flags = truth[:, None] == range(len(names))
    if metrics:
        metrics.append(score_calibration(flags, probabilities, card.shown(probabilities)))
    return {"predictions": predictions, "metrics": pd.DataFrame(metrics), "class_metrics": each}


def _events(recordings: Recordings | None, split: str, card: Card) -> Tables:
    if recordings is None or card.clip_seconds is None:
        return {}
    listed = recordings.events[recordings.events["split"] == split]
    # That leaves out the recordings without a timeline, and any event that starts past the end.
    events = listed[listed["start"] < listed["recording"].map(recordings.seconds).astype(float)]
    if events["label"].isna().all():
        return {}
    seconds = {recording: recordings.seconds[recording] for recording in events["recording"]}
    score, each = score_events(events, recordings.spans, seconds, card.clip_seconds)
    counts = {"scored": len(seconds), "listed": listed["recording"].nunique()}
    corrected = listed["recording"][listed["corrected"]].nunique()
    metrics = pd.DataFrame([score]).assign(**counts, corrected=corrected)
    return {"metrics": metrics, "event_metrics": each}


def _captions(
    examples: Examples, predicted: dict[str, Prediction], fixed: str, meteor: bool
) -> Tables:
    if examples.captions.empty:
        return {}
    references = examples.captions.groupby("clip_id")["raw"].agg(list)
    captions = [predicted[clip_id].caption or "" for clip_id in references.index]
    return {
        "predictions": pd.DataFrame({"clip_id": references.index, "prediction": captions}),
        "metrics": pd.DataFrame(scores.score_captions(captions, list(references), fixed, meteor)),
    }
