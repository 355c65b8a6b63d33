"""The commands that export trained models, or score other people's."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from clipmill.cli import output
from clipmill.cli.options import Json, Sets, WorkspacePath, overrides

Models = Annotated[
    list[str] | None, Option(help="Use this model, not the best on validation. May be repeated.")
]


def export(
    workspace: WorkspacePath,
    folder: Annotated[Path, Argument(help="A new folder.")],
    model: Models = None,
    sets: Sets = None,
) -> None:
    """Write the best classifier and captioner into a folder that predicts with no workspace."""
    from clipmill.workspace import OutdatedWarning, Workspace

    with output.logged_warnings(OutdatedWarning):
        names = Workspace(workspace, overrides(workspace, sets)).export(folder, model or ())
    print(f"Wrote {' and '.join(names)} to {folder}. Next:")
    print(f"  clipmill predict {shlex.quote(str(folder))} VIDEO")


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
