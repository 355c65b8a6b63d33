"""The commands that use trained models, or score other people's."""

import shlex
import warnings
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Exit, Option

from clipmill.cli import output
from clipmill.cli.options import Json, Sets, WorkspacePath, overrides
from clipmill.engine.errors import InputError
from clipmill.engine.progress import log

Models = Annotated[
    list[str] | None, Option(help="Use this model, not the best on validation. May be repeated.")
]


def predict(
    workspace: Annotated[Path, Argument(metavar="WS", help="A workspace, or an exported folder.")],
    videos: Annotated[list[str], Argument(metavar="VIDEO", help="Files or links.")],
    model: Models = None,
    sets: Sets = None,
    as_json: Json = False,
) -> None:
    """Give a class and a caption for new videos."""
    import clipmill
    from clipmill.engine.settings_file import FILE_NAME, parse_overrides
    from clipmill.predict.checksums import is_export

    folder, names = workspace.expanduser(), model or ()
    if (folder / FILE_NAME).exists() and not is_export(folder):
        opened = clipmill.Workspace(workspace, overrides(workspace, sets))
        answers = opened.predict(*videos, models=names)
    elif (changed := parse_overrides(sets or ())).keys() - {"device", "plugins"}:
        raise InputError(
            f"{workspace} has no {FILE_NAME}. An export takes only --set device and plugins."
        )
    else:
        answers = clipmill.load_model(workspace, models=names, **changed).predict(*videos)
    if as_json:
        output.print_json(answers)
    for answer in [] if as_json else answers:
        print(f"{answer['video']}: {_describe(answer)}")
    if any("error" in answer for answer in answers):
        raise Exit(2)


def _describe(answer: dict[str, Any]) -> str:
    if "error" in answer:
        return f"failed: {answer['error']}"
    if "labels" in answer:
        given = zip(answer["labels"], answer["label_probabilities"], strict=True)
        labels = "; ".join(f"{label} ({chance:.0%})" for label, chance in given) or "no label"
    else:
        labels = answer["label"] and f"{answer['label']} ({answer['probability']:.0%})"
    return ", ".join(filter(None, (labels, answer["caption"])))


def export(
    workspace: WorkspacePath,
    folder: Annotated[Path, Argument(help="A new folder.")],
    model: Models = None,
    sets: Sets = None,
) -> None:
    """Write the best classifier and captioner into a folder that predicts with no workspace."""
    from clipmill.workspace import OutdatedWarning, Workspace

    with warnings.catch_warnings(record=True) as caught:
        names = Workspace(workspace, overrides(workspace, sets)).export(folder, model or ())
    for warning in caught:
        if warning.category is OutdatedWarning:
            log.warning(warning.message)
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
