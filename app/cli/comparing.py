"""The commands that look back at runs."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from clipmill.cli import output
from clipmill.cli.options import Json, WorkspacePath
from clipmill.engine.wording import some

if TYPE_CHECKING:
    from clipmill.comparison.comparison import Comparison
    from clipmill.comparison.scores import ScoreChange


def runs(workspace: WorkspacePath, as_json: Json = False) -> None:
    """List a workspace's runs, with the numbers that `compare` takes."""
    from clipmill.comparison.runs import all_runs
    from clipmill.engine.request import Request

    found = [run.describe() for run in all_runs(Request(workspace).store)]
    if as_json:
        output.print_json(found)
    elif found:
        output.print_table(list(map(_run_row, found)))
    else:
        print("This workspace has not run yet.")


def compare(
    workspace: WorkspacePath,
    names: Annotated[
        list[str] | None,
        Argument(
            metavar="[RUN RUN]", help='Numbers from `clipmill runs`, trial folders or "main".'
        ),
    ] = None,
    split: Annotated[str | None, Option(help="Compare on validate, in place of test.")] = None,
    as_json: Json = False,
) -> None:
    """Show what differed between two runs, and whether their scores differ by more than noise."""
    from clipmill.comparison import comparison
    from clipmill.engine.request import Request

    found = comparison.compare(Request(workspace).store, names or (), split)
    if as_json:
        output.print_json(asdict(found))
    else:
        _show(found)


def _show(found: Comparison) -> None:
    output.print_table([_run_row(found.before), _run_row(found.after)])
    old, new = f"run {found.before['run']}", f"run {found.after['run']}"
    output.print_table(
        [
            {"setting": row["setting"], old: _text(row["before"]), new: _text(row["after"])}
            for row in found.settings
        ]
    )
    output.print_table(
        [
            {"data": kind.replace("_", " "), "clips": len(clip_ids), "which": some(clip_ids)}
            for kind, clip_ids in found.data.items()
        ]
    )
    if same := [part for part in ("settings", "data") if not getattr(found, part)]:
        output.print_lines(f"Nothing differs in the {' or the '.join(same)}.")
    output.print_table([_score_row(score, old, new, found.split) for score in found.scores])
    output.print_lines(*found.notes)
    output.print_lines(found.verdict)


def _run_row(run: dict[str, Any]) -> dict[str, Any]:
    changed = [k if v is None else f"{k}={_text(v)}" for k, v in run["overrides"].items()]
    return {
        "run": str(run["run"]),
        "started": run["started"],
        "state": run["state"],
        "trial": run["trial"] or "",
        "--set": " ".join(changed),
        "highest scores": ", ".join(f"{metric} {value}" for metric, value in run["scores"].items()),
    }


def _score_row(score: ScoreChange, old: str, new: str, split: str | None) -> dict[str, Any]:
    from clipmill.tasks.evaluate.headline import TITLES

    before = score.reported_before if score.before is None else score.before
    after = score.reported_after if score.after is None else score.after
    p_value = "" if score.p_value is None else f"{score.p_value:.3f}".replace("0.000", "<0.001")
    return {
        "model": score.models,
        "metric": TITLES[score.metric],
        old: 100 * before,
        new: 100 * after,
        "change": f"{100 * (after - before):+.1f}",
        "noise": "" if score.noise is None else f"±{100 * score.noise:.1f}",
        "p": p_value,
        f"{split} clips": score.clips or None,
        "verdict": score.verdict,
    }


def _text(value: object) -> str:
    if value is None:
        return "not set"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
