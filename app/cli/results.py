"""The commands that use trained models, or score other people's."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from clipmill.cli import output
from clipmill.cli.options import Json, Sets, WorkspacePath, overrides


def predict(
    workspace: WorkspacePath,
    videos: Annotated[list[str], Argument(metavar="VIDEO", help="Files or links.")],
    model: Annotated[
        list[str] | None,
        Option(help="Use this model, not the best on validation. May be repeated."),
    ] = None,
    sets: Sets = None,
    as_json: Json = False,
) -> None:
    """Give a class and a caption for new videos."""
    from clipmill.workspace import Workspace

    answers = Workspace(workspace, overrides(workspace, sets)).predict(*videos, models=model or ())
    if as_json:
        output.print_json(answers)
    for answer in [] if as_json else answers:
        label = answer.get("label") and f"{answer['label']} ({answer['probability']:.0%})"
        error = answer.get("error") and f"failed: {answer['error']}"
        print(
            f"{answer['video']}: {', '.join(filter(None, (label, answer.get('caption'), error)))}"
        )
    if any("error" in answer for answer in answers):
        raise Exit(2)


def score(
    predictions: Annotated[Path, Argument(help='JSON: [{"image_id": ..., "caption": ...}, ...].')],
    references: Annotated[
        list[Path], Option(help="MSR-VTT or COCO JSON, or a captions table. May be repeated.")
    ],
    as_json: Json = False,
) -> None:
    """Score anyone's captions against references."""
    from clipmill.tasks.evaluate.headline import TITLES
    from clipmill.tasks.evaluate.outside import score_results

    scores = score_results(predictions, references)
    if as_json:
        output.print_json(scores)
    else:
        output.print_table([{TITLES[metric]: 100 * value for metric, value in scores.items()}])
