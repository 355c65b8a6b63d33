"""The few scores that sum a run up."""

from collections.abc import Hashable, Mapping
from typing import Any

import pandas as pd

from clipmill.engine.wording import counted

TITLES = {
    "accuracy": "Accuracy",
    "map": "mAP",
    "micro_f1": "Micro F1",
    "macro_f1": "Macro F1",
    "calibration_error": "Calibration error",
    "event_map": "Event mAP",
    **{f"bleu{n}": f"BLEU-{n}" for n in (1, 2, 3, 4)},
    "meteor": "METEOR",
    "rouge_l": "ROUGE-L",
    "cider": "CIDEr",
    **{f"r{k}": f"R@{k}" for k in (1, 5, 10)},
    "median_rank": "Median rank",
}
LOWER_IS_BETTER = ["calibration_error", "median_rank"]
HEADLINE = ["accuracy", "map", "micro_f1", "event_map", "bleu4", "cider", "r1"]
SCORED_ON_NEW_SCENES = ["class", "caption"]


def final_split(table: pd.DataFrame) -> pd.DataFrame:
    """Keep the rows of the test split or, where there is none, those of validation."""
    test = table[table["split"] == "test"]
    return test if len(test) else table


def differs_on_new_scenes(metrics: pd.DataFrame) -> bool:
    """Say whether a test score, as it is shown, is another or none on the clips of new scenes."""
    test = metrics[(metrics["split"] == "test") & metrics["task"].isin(SCORED_ON_NEW_SCENES)]
    return bool((test["new_scene_value"].round(3) != test["value"].round(3)).any())


def headline(metrics: pd.DataFrame) -> list[dict[str, str]]:
    """Return rows for people to read, in points out of 100."""
    shown = final_split(metrics[metrics["metric"].isin(HEADLINE)])
    differs = differs_on_new_scenes(shown)
    return [
        {
            "model": row["model"],
            "split": row["split"],
            "metric": TITLES[row["metric"]],
            "score": f"{100 * row['value']:.1f}",
            "95% interval": f"{100 * row['low']:.1f} to {100 * row['high']:.1f}",
            "baseline": f"{100 * row['baseline']:.1f}",
            "clips": f"{row['scored']:,} of {row['listed']:,}"
            + (" videos" if row["task"] == "event" else ""),
            **({"corrected": f"{row['corrected']:,}"} if shown["corrected"].any() else {}),
            **({"on new scenes": _on_new_scenes(row)} if differs else {}),
        }
        for row in shown.to_dict("records")
    ]


def _on_new_scenes(row: Mapping[Hashable, Any]) -> str:
    if row["task"] not in SCORED_ON_NEW_SCENES:
        return ""
    if not row["new_scene_clips"]:
        return "none is new"
    value, low, high = (100 * row[f"new_scene_{name}"] for name in ("value", "low", "high"))
    return f"{value:.1f} ({low:.1f} to {high:.1f}), {counted(int(row['new_scene_clips']), 'clip')}"
