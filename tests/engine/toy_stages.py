"""A plug-in with stages that compute nothing, and wait for whatever a test tells them to.

words ─┬─ upper ── length ── total
       └─ aside
"""

from dataclasses import dataclass

import pyarrow as pa

from clipmill.engine.output import ClipOutput, Failure, JobOutput
from clipmill.engine.section import Section
from clipmill.engine.stage import ClipStage, Job, JobStage, Result
from clipmill.storage.fingerprints import digest
from clipmill.storage.shards import read_rows

hooks = {}
"""By stage, a function that is called with each word or job before it is computed."""


def call_hook(stage, subject):
    return hooks.get(stage, lambda _: None)(subject)


class WordSettings(Section):
    section = "words"
    text: str = ""


class WordsOutput(JobOutput):
    pass


class UpperOutput(ClipOutput):
    pass


class LengthOutput(ClipOutput):
    pass


@dataclass(frozen=True)
class Value:
    value: object


class Words(JobStage):
    name = "words"
    runs_in_plan = True
    settings: WordSettings
    output: WordsOutput

    def inputs(self, job):
        return Value(self.settings.text)

    @staticmethod
    def compute(inputs, job: Job):
        (job.folder / "text").write_text(inputs.value)


class Upper(ClipStage):
    name = "upper"
    batch_size = 2
    words: WordsOutput
    output: UpperOutput

    def clip_ids(self):
        self._words = self.words.file("text").path.read_text().split()
        return [f"{number:03}" for number in range(len(self._words))]

    def inputs(self, clip_id):
        return Value(self._words[int(clip_id)])

    @staticmethod
    def compute(batch, shared, context):
        for word in (each.value for each in batch):
            outcome = call_hook("upper", word)
            upper = Result({"word": pa.array([word.upper()])}, digest(word.upper()))
            yield outcome if isinstance(outcome, Failure) else upper


class Length(ClipStage):
    name = "length"
    upper: UpperOutput
    output: LengthOutput

    def inputs(self, clip_id):
        return self.upper.row(clip_id)

    @staticmethod
    def compute(batch, shared, context):
        for word in (table["word"][0].as_py() for table in read_rows(batch)):
            call_hook("length", word)
            yield Result({"length": pa.array([len(word)])}, digest(len(word)))


class Total(JobStage):
    name = "total"
    exports = ("total.txt",)
    length: LengthOutput

    def inputs(self, job):
        return Value(self.length.rows())

    def waits_for_all_clips(self):
        return "Be patient."

    @staticmethod
    def compute(inputs, job):
        total = sum(table["length"][0].as_py() for table in read_rows(inputs.value.values()))
        (job.folder / "total.txt").write_text(str(total))


class Aside(JobStage):
    name = "aside"
    words: WordsOutput

    def inputs(self, job):
        return Value(self.words.file("text"))

    @staticmethod
    def compute(inputs, job):
        call_hook("aside", job)


def register(registry):
    for stage in Words, Upper, Length, Total, Aside:
        registry.add_stage(stage)
