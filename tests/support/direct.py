"""Running the pipeline without Prefect, for the tests that are not about Prefect."""

from clipmill.engine.executor import Executor
from clipmill.engine.pipeline import execute
from clipmill.engine.request import Request


def run(workspace, *stages, overrides=None, **options):
    return execute(Request(workspace, stages, overrides, **options), Executor())
