"""The classes of a model that knows them by their names, and the labels that it can use."""

from collections.abc import Iterable, Mapping, Sequence

import pandas as pd

from clipmill.engine.wording import some
from clipmill.tasks.ingest.labels import label_rows
from clipmill.tasks.ingest.records import plain_label


def spelled_as(labels: Iterable[str], classes: Mapping[str, list[str]]) -> dict[str, list[str]]:
    """Return each class's descriptions in name order, under the label's spelling if it has one."""
    spellings = {plain_label(label): label for label in labels}
    return dict(sorted((spellings.get(plain_label(n), n), own) for n, own in classes.items()))


def unnamed_label_notes(labels: Iterable[str], classes: Mapping[str, list[str]]) -> list[str]:
    unnamed = [label for label in labels if label not in classes]
    note = (
        f"zero-shot neither learns nor gives the labels that data.classes lacks: {some(unnamed)}."
    )
    return [note] if unnamed else []


def labels_among(
    classes: Sequence[str], clips: pd.DataFrame, balance: pd.DataFrame
) -> pd.DataFrame:
    """Return rows like those of `balance`, which drops any class that has no training clip.

    A label that is none of the classes gets the class_id -1.
    """
    rows = label_rows(clips)[["clip_id", "label"]]
    rows = rows.assign(class_id=pd.Index(classes).get_indexer(pd.Index(rows["label"])))
    weights = balance[["clip_id", "weight", "copies"]].drop_duplicates("clip_id")
    return rows.merge(weights, how="left").fillna({"weight": 1.0, "copies": 1})
