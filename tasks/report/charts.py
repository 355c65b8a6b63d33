"""The report's charts, each as an SVG document."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from sklearn.metrics import confusion_matrix, precision_recall_curve

from clipmill.tasks.evaluate.headline import TITLES
from clipmill.tasks.evaluate.multi_label import random_average_precision

MAX_CLASSES, MAX_CURVES, MAX_LABEL = 30, 10, 22
GREY, BLUE = "#aab4c0", "#2563eb"
STYLE = {
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.size": 9,
    "legend.frameon": False,
    "svg.fonttype": "none",  # The browser draws the text, so any writing system works.
    "svg.hashsalt": "clipmill",  # Element ids are then the same in every run.
    "text.parse_math": False,  # A label may contain dollar signs.
}


@contextmanager
def _figure(count: int, width: float, height: float) -> Iterator[tuple[list[Axes], io.BytesIO]]:
    """Yield a row of axes to draw on, and a buffer that holds the drawing after the block."""
    with mpl.rc_context(STYLE), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure, svg = Figure((count * width, height), layout="constrained"), io.BytesIO()
        yield list(figure.subplots(1, count, squeeze=False)[0]), svg
        figure.savefig(svg, format="svg", metadata={"Date": None})


def _truncated(labels: Sequence[str]) -> list[str]:
    return [text if len(text) <= MAX_LABEL else f"{text[: MAX_LABEL - 1]}…" for text in labels]


def class_distribution(classes: pd.DataFrame) -> bytes:
    shown = classes.nlargest(MAX_CLASSES, "train")[::-1]
    rows = np.arange(len(shown))
    with _figure(1, 8, 0.9 + 0.26 * len(shown)) as ([axes], svg):
        axes.barh(rows + 0.2, shown["train"], 0.4, color=GREY, label="before balancing")
        axes.barh(rows - 0.2, shown["balanced"], 0.4, color=BLUE, label="after")
        axes.set_yticks(rows, _truncated(list(shown["label"])))
        axes.set_xlabel("training clips")
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return svg.getvalue()


def training_curve(history: pd.DataFrame) -> bytes:
    with _figure(1, 3.3, 2.4) as ([axes], svg):
        axes.plot(history["epoch"], history["train_loss"], ".-", color=GREY, label="training")
        axes.plot(history["epoch"], history["validate_loss"], ".-", color=BLUE, label="validation")
        axes.axvline(history["epoch"][history["kept"]].item(), color="black", ls=":", label="kept")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        axes.set(title=history["model"].iloc[0], xlabel="epoch", ylabel="loss")
        axes.legend()
    return svg.getvalue()


def learning_curves(curves: Sequence[pd.DataFrame]) -> bytes:
    with _figure(1, 5.6, 3.2) as ([axes], svg):
        for curve in curves:
            axes.plot(curve["clips"], 100 * curve["value"], "o-", label=curve["model"].iloc[0])
            spread = 100 * curve["lowest"], 100 * curve["highest"]
            axes.fill_between(curve["clips"], *spread, alpha=0.12)
        fewest = min(curve["clips"][curve["clips"] > 0].min() for curve in curves)
        axes.set_xscale("symlog", base=2, linthresh=fewest, linscale=0.5)  # It has room for zero.
        axes.xaxis.set_major_formatter("{x:,g}")
        title = f"{TITLES[curves[0]['metric'].iloc[0]]} on the validation split"
        axes.set(xlabel="labelled training clips", ylabel=title)
        axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return svg.getvalue()


def precision_recall(predictions: pd.DataFrame, classes: list[str]) -> bytes:
    predictions = predictions.reset_index()
    probabilities = np.stack(list(predictions["probabilities"]))
    truth = predictions["true_labels"].explode().fillna(predictions["truth"])
    with _figure(1, 5.6, 3.8) as ([axes], svg):
        labels = list(truth.value_counts().index[:MAX_CURVES])
        for label in labels:
            positive = predictions.index.isin(truth.index[truth == label])
            scores = probabilities[:, classes.index(label)]
            precision, recall, _ = precision_recall_curve(positive, scores)
            axes.step(recall, precision, where="post", linewidth=1)
        axes.set(xlabel="recall", ylabel="precision", xlim=(0, 1.02), ylim=(0, 1.02))
        axes.legend(axes.lines, _truncated(labels), loc="upper left", bbox_to_anchor=(1, 1))
    return svg.getvalue()


def average_precisions(class_metrics: pd.DataFrame, clips: int) -> bytes:
    """Plot each class against its number of clips, and what a random order would score."""
    shown = class_metrics[class_metrics["clips"] > 0]
    sizes = np.geomspace(min(shown["clips"], default=1), max(shown["clips"], default=1))
    with _figure(1, 4.6, 3.8) as ([axes], svg):
        axes.plot(sizes, random_average_precision(sizes, clips), color=GREY, label="guessing")
        axes.plot(shown["clips"], shown["average_precision"], ".", color=BLUE, label="a class")
        axes.set(xlabel="clips with the label", ylabel="average precision", ylim=(0, 1.02))
        if sizes[-1] > 30 * sizes[0]:
            axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:,g}")
        axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=2)
    return svg.getvalue()


def confusion(predictions: pd.DataFrame, classes: list[str]) -> bytes:
    counts = confusion_matrix(predictions["truth"], predictions["prediction"], labels=classes)
    shares = counts / counts.sum(1, keepdims=True).clip(min=1)
    side = min(max(0.24 * len(classes) + 1.6, 3.2), 9)
    with _figure(1, side, side) as ([axes], svg):
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none")
        axes.set(xlabel="predicted", ylabel="true")
        if len(classes) <= MAX_CLASSES:
            axes.set_xticks(range(len(classes)), _truncated(classes), rotation=45, ha="right")
            axes.set_yticks(range(len(classes)), _truncated(classes))
            for y, x in np.argwhere(counts):
                colour = "white" if shares[y, x] > 0.5 else "black"
                axes.text(x, y, counts[y, x], ha="center", va="center", c=colour, size=8)
    return svg.getvalue()


def sweep(setting: str, metrics: pd.DataFrame) -> bytes:
    shown = [name for name in ("accuracy", "map", "cider", "r1") if name in set(metrics["metric"])]
    with _figure(max(len(shown), 1), 4.5, 3.2) as (row, svg):
        for axes, metric in zip(row, shown, strict=False):
            for model, runs in metrics[metrics["metric"] == metric].groupby("model"):
                values = _truncated(list(runs[setting]))
                axes.plot(values, 100 * runs["value"], "o-", label=model)
                axes.fill_between(values, 100 * runs["low"], 100 * runs["high"], alpha=0.12)
            axes.set(xlabel=setting, ylabel=f"{TITLES[metric]}, with its 95% interval")
            axes.legend()
    return svg.getvalue()
