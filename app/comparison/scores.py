"""Which scores of two runs are set side by side, and what each difference is worth."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import pandas as pd

from clipmill.comparison.pairs import Paired, Results, compare_answers
from clipmill.comparison.runs import Run
from clipmill.comparison.significance import LEVEL, holm
from clipmill.tasks.evaluate.headline import HEADLINE


@dataclass(frozen=True)
class ScoreChange:
    """Scores are fractions. The fields from `before` on hold for the clips that are paired."""

    model_before: str
    model: str
    metric: str
    reported_before: float
    reported_after: float
    clips: int
    sources: int
    left_out: int
    verdict: str = "not tested"
    before: float | None = None
    after: float | None = None
    difference: float | None = None
    noise: float | None = None
    p_value: float | None = None
    adjusted_p_value: float | None = None

    @property
    def models(self) -> str:
        return " to ".join(dict.fromkeys([self.model_before, self.model]))


def shared_splits(before: Run, after: Run) -> list[str]:
    """Return the splits on which both runs have scores, with the test split first."""
    if not (before.scored_in and after.scored_in):
        return []
    old, new = (set(run.table("metrics", ["split"])["split"]) for run in (before, after))
    return sorted(old & new, key=lambda split: split != "test")


def changed_scores(before: Run, after: Run, split: str) -> list[ScoreChange]:
    results, changes = (Results(before, split), Results(after, split)), []
    old, new = (run.table("metrics").query("metric in @HEADLINE") for run in (before, after))
    for task, models in _model_pairs(old, new):
        first, second = (
            _values(rows[rows["task"] == task], split, model)
            for rows, model in zip((old, new), models, strict=True)
        )
        if metrics := [metric for metric in HEADLINE if metric in first and metric in second]:
            paired = compare_answers(results, models, task)
            changes += [_change(models, m, (first[m], second[m]), paired) for m in metrics]
    return _with_verdicts(sorted(changes, key=lambda change: HEADLINE.index(change.metric)))


def _values(metrics: pd.DataFrame, split: str, model: str) -> dict[str, float]:
    rows = metrics[(metrics["split"] == split) & (metrics["model"] == model)]
    return dict(zip(rows["metric"], rows["value"], strict=True))


def _model_pairs(old: pd.DataFrame, new: pd.DataFrame) -> Iterator[tuple[str, tuple[str, str]]]:
    """Pair each model with itself. If the runs have other models, pair each run's best too."""
    for task in sorted(set(old["task"]) & set(new["task"])):
        first, second = (rows[rows["task"] == task] for rows in (old, new))
        names = set(first["model"]), set(second["model"])
        yield from ((task, (model, model)) for model in sorted(names[0] & names[1]))
        if names[0] != names[1] and (best := (_best(first), _best(second)))[0] != best[1]:
            yield task, best


def _best(metrics: pd.DataFrame) -> str:
    """Return the model with the highest mean of the headline metrics on the validation split."""
    models = sorted(set(metrics["model"]))
    return str(max(models, key=lambda model: sum(_values(metrics, "validate", model).values())))


def _change(
    models: tuple[str, str], metric: str, reported: tuple[float, float], paired: Paired
) -> ScoreChange:
    change = ScoreChange(*models, metric, *reported, paired.clips, paired.sources, paired.left_out)
    if (test := paired.tests.get(metric)) is None:
        return change
    verdict = "same" if paired.same_answers else "within noise"
    return replace(change, verdict=verdict, difference=test.after - test.before, **test._asdict())


def _with_verdicts(changes: list[ScoreChange]) -> list[ScoreChange]:
    """Judge the differences together. A model whose answers are the same adds no chance to err."""
    differing = {
        i: c.p_value for i, c in enumerate(changes) if c.p_value is not None and c.verdict != "same"
    }
    for i, adjusted in zip(differing, holm(list(differing.values())), strict=True):
        verdict = "borderline" if differing[i] <= LEVEL else "within noise"
        if adjusted <= LEVEL:
            verdict = "better" if (changes[i].difference or 0) > 0 else "worse"
        changes[i] = replace(changes[i], verdict=verdict, adjusted_p_value=adjusted)
    return changes
