"""Two models' answers to the same clips, and the test that fits each kind of answer."""

from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import rankdata
from sklearn.preprocessing import MultiLabelBinarizer

from clipmill.comparison.runs import Run
from clipmill.comparison.significance import Tested, exact_test, permutation_test
from clipmill.tasks.evaluate.caption_metrics import CaptionScorer, ClipStatistics
from clipmill.tasks.evaluate.multi_label import weighted_scores
from clipmill.tasks.segment.pieces import inherited


@dataclass
class Results:
    """What a run has published about one split."""

    run: Run
    split: str

    def _rows(self, table: str) -> pd.DataFrame:
        rows = self.run.table(table)
        return rows[rows["split"] == self.split]

    @cached_property
    def _clips(self) -> pd.DataFrame:
        return self._rows("clips")

    @cached_property
    def _predictions(self) -> pd.DataFrame:
        return self._rows("predictions")

    @cached_property
    def _references(self) -> pd.Series[Any]:
        captions = inherited(self.run.table("captions", ["clip_id", "raw"]), self._clips)
        return captions.groupby("clip_id")["raw"].agg(lambda texts: tuple(sorted(texts)))

    @cached_property
    def sources(self) -> pd.Series[Any]:
        return self._clips.set_index("clip_id")["source"]

    def classes(self, model: str) -> list[str]:
        """Return the classes in the order of the model's probabilities."""
        rows = self._rows("class_metrics")
        return list(rows["label"][rows["model"] == model])

    def answers(self, model: str, task: str) -> pd.DataFrame:
        """Return the predictions by clip. For captions, `truth` holds the references."""
        rows = self._predictions
        rows = rows[(rows["model"] == model) & (rows["task"] == task)]
        rows = rows.set_index("clip_id").sort_index()
        return rows.assign(truth=self._references) if task == "caption" else rows


@dataclass(frozen=True)
class Paired:
    tests: dict[str, Tested]  # by metric
    clips: int = 0
    sources: int = 0
    left_out: int = 0  # clips that both runs scored, but against other labels or captions
    same_answers: bool = False


def compare_answers(results: tuple[Results, Results], models: tuple[str, str], task: str) -> Paired:
    """Test two models on the clips that both runs scored against the same labels or captions."""
    if task not in ("class", "caption"):
        return Paired({})
    old, new = (each.answers(model, task) for each, model in zip(results, models, strict=True))
    old, new = old.align(new, join="inner", axis=0)
    has_several_labels = old["true_labels"].notna().any()
    if has_several_labels != new["true_labels"].notna().any():
        return Paired({})
    if has_several_labels:
        classes = [each.classes(model) for each, model in zip(results, models, strict=True)]
        shared = sorted(set(classes[0]) & set(classes[1]))
        old, new = _within(old, classes[0], shared), _within(new, classes[1], shared)
    kept = old["truth"] == new["truth"]
    old, new, left_out = old[kept], new[kept], int((~kept).sum())
    if not old["truth"].map(len).any():
        return Paired({}, left_out=left_out)

    # If the runs group the clips differently, the larger groups are the safer choice.
    sources = min((pd.factorize(each.sources[old.index])[0] for each in results), key=np.max)
    if task == "caption":
        tests = caption_tests(old, new, sources)
    elif has_several_labels:
        tests = label_tests(old, new, sources, shared)
    else:
        before, after = ((rows["prediction"] == rows["truth"]).to_numpy() for rows in (old, new))
        tests = {"accuracy": exact_test(before, after, sources)}
    same = bool((old["prediction"] == new["prediction"]).all())
    return Paired(tests, len(old), int(sources.max()) + 1, left_out, same)


def _within(answers: pd.DataFrame, classes: list[str], shared: list[str]) -> pd.DataFrame:
    """Keep the shared classes. `truth` and `prediction` then hold all that a score depends on."""
    columns, known = pd.Index(classes).get_indexer(pd.Index(shared)), frozenset(shared)
    probabilities = answers["probabilities"].map(lambda row: row[columns])
    labels = answers["labels"].map(known.intersection)
    given: list[Any] = list(zip(labels, map(np.ndarray.tobytes, probabilities), strict=True))
    return answers.assign(
        truth=answers["true_labels"].map(known.intersection),
        labels=labels,
        probabilities=probabilities,
        prediction=given,
    )


def label_tests(
    old: pd.DataFrame, new: pd.DataFrame, sources: NDArray[np.intp], classes: list[str]
) -> dict[str, Tested]:
    both, flags = pd.concat([old, new]), MultiLabelBinarizer(classes=classes).fit_transform
    truth, chosen = (flags(both[column]).astype(bool) for column in ("truth", "labels"))
    # Ranks give the same mAP, and put a bold model and a timid one on one scale before swapping.
    ranks = np.vstack([rankdata(np.stack(list(a["probabilities"])), axis=0) for a in (old, new)])
    return permutation_test(lambda picks: weighted_scores(truth, ranks, chosen, picks), sources)


def caption_tests(
    old: pd.DataFrame, new: pd.DataFrame, sources: NDArray[np.intp]
) -> dict[str, Tested]:
    scorer = CaptionScorer(list(new["truth"]))
    each = (astuple(scorer.measure(list(rows["prediction"]))) for rows in (old, new))
    both = ClipStatistics(*map(np.concatenate, zip(*each, strict=True)))

    def score(picks: NDArray[np.float32]) -> dict[str, NDArray[Any]]:
        rows = [both.scores(np.flatnonzero(column)) for column in picks.T]
        return {metric: np.array([row[metric] for row in rows]) for metric in rows[0]}

    return permutation_test(score, sources)
