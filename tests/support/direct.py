"""Running the pipeline without Prefect, for the tests that are not about Prefect."""

from clipmill.engine.pipeline import execute
from clipmill.engine.request import Request


class Direct:
    def call(self, name, work):
        return work()

    def map(self, tasks, workers):
        return (work() for work in tasks.values())


def run(workspace, *stages, overrides=None, **options):
    return execute(Request(workspace, stages, overrides, **options), Direct())
