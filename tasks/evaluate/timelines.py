"""The output of the timelines stage.

It is here, since that stage uses the code of `predict`, which imports from this folder.
"""

from functools import cached_property

import pandas as pd
import pyarrow as pa

from clipmill.engine.output import ClipOutput
from clipmill.storage.shards import read_rows

SPAN = pa.struct(
    {
        "model": pa.string(),
        "start": pa.float64(),
        "end": pa.float64(),
        "label": pa.string(),
        "probability": pa.float64(),
    }
)


class TimelinesOutput(ClipOutput):
    """It has a row for each held-out recording, with its `seconds` and every model's `spans`."""

    def seconds(self) -> dict[str, float]:
        """Return the length of each recording that has timelines."""
        return {clip_id: row.entry.info["seconds"] for clip_id, row in self.rows().items()}

    @cached_property
    def spans(self) -> pd.DataFrame:
        """A row for each span, with its recording's id as `clip_id`."""
        rows = self.rows()
        spans = [
            span | {"clip_id": clip_id}
            for clip_id, table in zip(rows, read_rows(rows.values(), ["spans"]), strict=True)
            for span in table["spans"][0].as_py()
        ]
        schema = pa.schema(SPAN).insert(1, pa.field("clip_id", pa.string()))
        table: pd.DataFrame = pa.Table.from_pylist(spans, schema).to_pandas()
        return table.sort_values(["model", "clip_id", "start", "label"], ignore_index=True)
