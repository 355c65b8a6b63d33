"""The `clipmill` command. Each command imports what it needs when it runs, so `--help` is quick."""

import gc
import io
import os
import sys

import typer

from clipmill.cli import (
    auditing,
    comparing,
    predicting,
    results,
    running,
    searching,
    serving,
    starting,
    upkeep,
)
from clipmill.engine.errors import EXPLAINED, InputError
from clipmill.engine.stopping import has_abandoned_work
from clipmill.storage.errors import WorkspaceError

INTERRUPTED = 130

app = typer.Typer(
    help="From video clips to features, trained models and scores, redoing only what changed.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    starting.demo,
    starting.init,
    running.run,
    running.plan,
    running.sweep,
    comparing.runs,
    comparing.compare,
    auditing.audit,
    auditing.accept,
    predicting.predict,
    searching.search,
    results.export,
    results.score,
    upkeep.status,
    upkeep.verify,
    upkeep.gc,
    serving.serve,
):
    app.command(cls=starting.InitCommand if command is starting.init else None)(command)


@app.callback()
def before_any_command() -> None:
    from clipmill.cli.output import show_log

    show_log()


def main() -> None:
    # At its usual pace, the collector takes a quarter of the time of importing Prefect and torch.
    gc.set_threshold(50_000)
    # Arrow's own allocator would keep a second reserve of freed memory beside glibc's.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may lack a label's letters
    status: int | str | None = None
    try:
        app(prog_name="clipmill")
    except EXPLAINED as error:
        print(f"Error: {error}", file=sys.stderr)
        status = 2 if isinstance(error, InputError | WorkspaceError) else 1
    except SystemExit as exit:
        status = exit.code
        if status == INTERRUPTED:
            print("Stopped. A run keeps its finished work.", file=sys.stderr)
    finally:
        # Freezing saves the interpreter a last walk through every object. But triton, which torch
        # loads to train, prints a warning about each of its objects that this walk has not freed.
        if "triton" not in sys.modules:
            gc.freeze()
    if status and has_abandoned_work():
        # A normal exit would unload native libraries under a thread that is still using them.
        sys.stdout.flush()
        os._exit(int(status))
    sys.exit(status)
