"""Holding back the labels that are too improbable for a promised precision."""

from clipmill.predict.viewer import Answer
from clipmill.tasks.predict.spans import adjoins
from clipmill.tasks.train.precision import Promise

UNSURE = "unsure"


def hold_back(answer: Answer, promise: Promise) -> Answer:
    """Return the answer with `label` "unsure" where it is below the threshold, and so its spans."""
    if "error" in answer:
        return answer
    held = _judged(answer, promise.threshold) | {"promise": promise._asdict()}
    if "labels" in answer:
        chances = [
            chance for chance in answer["label_probabilities"] if chance >= promise.threshold
        ]
        held |= {"labels": answer["labels"][: len(chances)], "label_probabilities": chances}
    if "timeline" in answer:
        spans = [_judged(span, promise.threshold) for span in answer["timeline"]]
        held["timeline"] = spans if "labels" in answer else _merge_unsure(spans)
    return held


def _judged(fields: Answer, threshold: float) -> Answer:
    if fields["probability"] >= threshold:
        return fields | {"unsure": False}
    return fields | {"label": UNSURE, "unsure": True, "guess": fields["label"]}


def _merge_unsure(spans: list[Answer]) -> list[Answer]:
    """Unsure neighbours become one span, with the guess of the longest."""
    runs: list[list[Answer]] = []
    for span in spans:
        before = runs[-1][-1] if runs else None
        if before and before["unsure"] and span["unsure"] and adjoins(before["end"], span["start"]):
            runs[-1].append(span)
        else:
            runs.append([span])
    return [
        max(run, key=lambda span: span["end"] - span["start"])
        | {"start": run[0]["start"], "end": run[-1]["end"]}
        for run in runs
    ]
