"""The columns of the evaluate stage's tables, which all models share."""

import pyarrow as pa


def _schema(texts: str, numbers: str, **others: pa.DataType) -> pa.Schema:
    columns = dict.fromkeys(texts.split(), pa.string())
    return pa.schema(columns | dict.fromkeys(numbers.split(), pa.float64()) | others)


NEW_SCENE_COLUMNS = {name: f"new_scene_{name}" for name in ("value", "low", "high", "baseline")}
SCHEMAS = {
    "predictions": _schema(
        "model split task clip_id prediction truth",
        "probability",
        probabilities=pa.list_(pa.float32()),
        labels=pa.list_(pa.string()),
        true_labels=pa.list_(pa.string()),
        new_scene=pa.bool_(),
        rank=pa.int64(),
    ),
    "metrics": _schema(
        "model split task metric",
        "value low high baseline",
        scored=pa.int64(),
        listed=pa.int64(),
        corrected=pa.int64(),
        **dict.fromkeys(NEW_SCENE_COLUMNS.values(), pa.float64()),
        new_scene_clips=pa.int64(),
    ),
    "class_metrics": _schema(
        "model split label",
        "precision recall f1",
        clips=pa.int64(),
        average_precision=pa.float64(),
        threshold=pa.float64(),
    ),
    "event_metrics": _schema(
        "model split label",
        "average_precision",
        **dict.fromkeys(["events", "spans", "found"], pa.int64()),
    ),
}
