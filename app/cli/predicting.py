"""The `predict` command."""

import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from clipmill.cli import output
from clipmill.cli.options import Json, Sets, overrides
from clipmill.cli.results import Models
from clipmill.engine.errors import InputError
from clipmill.engine.wording import counted

type Answer = dict[str, Any]


def predict(
    workspace: Annotated[
        Path, Argument(metavar="MODEL", help="A workspace, or an exported folder.")
    ],
    videos: Annotated[list[str], Argument(metavar="PATH", help="Files, folders, lists or links.")],
    window: Annotated[
        float | None,
        Option(metavar="SECONDS", help="Give a timeline from windows of this length."),
    ] = None,
    rate: Annotated[
        float | None,
        Option(metavar="N", help="Let a timeline look at up to N pictures a second."),
    ] = None,
    precision: Annotated[
        float | None,
        Option(metavar="P", help='Say "unsure" unless this precision, such as 0.95, is promised.'),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write a .csv, .parquet, .json or .vtt file.")
    ] = None,
    model: Models = None,
    sets: Sets = None,
    as_json: Json = False,
) -> None:
    """Give a class and a caption for new videos, and a timeline for long ones."""
    import clipmill
    from clipmill.engine.settings_file import FILE_NAME, parse_overrides
    from clipmill.predict.checksums import is_export

    folder, names = workspace.expanduser(), model or ()
    options: dict[str, Any] = {"window": window, "rate": rate, "precision": precision, "out": out}
    if (folder / FILE_NAME).exists() and not is_export(folder):
        opened = clipmill.Workspace(workspace, overrides(workspace, sets))
        answers = opened.predict(*videos, models=names, **options)
    elif (changed := parse_overrides(sets or ())).keys() - {"device", "plugins"}:
        raise InputError(
            f"{workspace} has no {FILE_NAME}. An export takes only --set device and plugins."
        )
    else:
        loaded = clipmill.load_model(workspace, models=names, **changed)
        answers = loaded.predict(*videos, **options)

    failed = [answer for answer in answers if "error" in answer]
    if as_json:
        output.print_json(answers)
    else:
        for answer in failed if out else answers:
            print(*_lines(answer), sep="\n")
    notes = sys.stderr if as_json else sys.stdout
    if promised := [answer for answer in answers if "promise" in answer]:
        print(_coverage(promised), file=notes)
    if out:
        errors = f" and {counted(len(failed), 'error')}" if failed else ""
        answered = counted(len(answers) - len(failed), "video")
        print(f"Wrote the answers for {answered}{errors} to {out}.", file=notes)
    if failed:
        raise Exit(2)


def _lines(answer: Answer) -> Iterator[str]:
    from clipmill.predict.out_files import clock

    name = answer["video"] + (f" ({answer['clip_id']})" if "clip_id" in answer else "")
    yield f"{name}: {_describe(answer)}"
    labels = [span | {"caption": None} for span in answer.get("timeline", ()) if span["label"]]
    for span in [*labels, *answer.get("captions", ())]:
        yield f"  {clock(span['start'])[:-2]} to {clock(span['end'])[:-2]}  {_describe(span)}"


def _describe(answer: Answer) -> str:
    if "error" in answer:
        return f"failed: {answer['error']}"
    if answer.get("unsure"):
        labels = f"unsure (perhaps {answer['guess']}, {answer['probability']:.0%})"
    elif "labels" in answer:
        given = zip(answer["labels"], answer["label_probabilities"], strict=True)
        labels = "; ".join(f"{label} ({chance:.0%})" for label, chance in given) or "no label"
    else:
        labels = f"{answer['label']} ({answer['probability']:.0%})" if answer.get("label") else ""
    return ", ".join(filter(None, (labels, answer["caption"])))


def _coverage(answers: list[Answer]) -> str:
    promise, sure = answers[0]["promise"], sum(not answer["unsure"] for answer in answers)
    text = (
        f"With {promise['confidence']:.0%} confidence, labels from a probability of "
        f"{promise['threshold']:.3f} have a precision of at least {100 * promise['precision']:g}%. "
        f"That answers {promise['share_answered']:.0%} of the validation clips, and "
        f"{sure / len(answers):.0%} of these videos ({sure:,} of {len(answers):,})."
    )
    spans = [(s["end"] - s["start"], s["unsure"]) for a in answers for s in a.get("timeline", ())]
    if total := sum(seconds for seconds, _ in spans):
        answered = sum(seconds for seconds, unsure in spans if not unsure)
        text += f" In their timelines it answers {answered / total:.0%} of the time."
    return text
