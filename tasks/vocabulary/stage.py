"""The vocabulary stage."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from clipmill.engine.stage import Job, JobStage
from clipmill.tasks.captions.output import CaptionsOutput
from clipmill.tasks.ingest.output import IngestOutput
from clipmill.tasks.vocabulary import glove
from clipmill.tasks.vocabulary.output import VocabularyOutput
from clipmill.tasks.vocabulary.settings import VocabularySettings


class NamedGlove(NamedTuple):
    name: str

    @property
    def digest(self) -> str:
        return f"{self.name} in {glove.GLOVE_6B.digest}"


@dataclass(frozen=True)
class Vectors:
    section: ClassVar[str] = "vocabulary"
    vectors: Path | NamedGlove


@dataclass(frozen=True)
class Inputs:
    """Both are None where there is no training caption."""

    training_captions: pd.DataFrame | None
    source: Vectors | None


class Vocabulary(JobStage[Inputs]):
    name = "vocabulary"
    tables = ("vocabulary", "unknown_words")

    settings: VocabularySettings
    ingest: IngestOutput
    captions: CaptionsOutput
    output: VocabularyOutput

    def _source(self) -> Vectors | None:
        if not (self.ingest.table("raw_captions")["split"] == "train").any():
            return None
        vectors = self.settings.vectors
        return Vectors(vectors if isinstance(vectors, Path) else NamedGlove(vectors))

    def check(self) -> None:
        if source := self._source():
            self.hasher.describe(source)  # which refuses a file that cannot be read
            glove.width(self.settings.vectors)

    def inputs(self, job: str) -> Inputs:
        if not (source := self._source()):
            return Inputs(None, None)
        captions = self.captions.table("captions")
        return Inputs(captions.loc[captions["split"] == "train", ["text"]], source)

    @staticmethod
    def compute(inputs: Inputs, job: Job) -> None:
        texts = () if inputs.training_captions is None else inputs.training_captions["text"]
        counts, vectors = Counter(" ".join(texts).split()), {}
        if counts and inputs.source:
            file = inputs.source.vectors
            with job.context.store.scratch() as scratch:
                vectors = glove.load(file if isinstance(file, Path) else file.name, counts, scratch)

        def table(known: bool) -> pa.Table:
            words = [word for word in counts if (word in vectors) == known]
            words.sort(key=lambda word: (-counts[word], word))
            columns = {"word": pa.array(words, pa.string())}
            columns["count"] = pa.array([counts[word] for word in words], pa.int64())
            if known:
                columns["vector"] = pa.array([vectors[w] for w in words], pa.list_(pa.float32()))
            return pa.table(columns)

        pq.write_table(table(known=True), job.folder / "vocabulary.parquet")
        pq.write_table(table(known=False), job.folder / "unknown_words.parquet")

    def notes(self) -> list[str]:
        known, unknown = (self.output.table(table)["count"].sum() for table in self.tables)
        if unknown <= 0.1 * (known + unknown):
            return []
        share = unknown / (known + unknown)
        return [f"{share:.0%} of the training captions' words are not in vocabulary.vectors."]
