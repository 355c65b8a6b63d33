"""The vocabulary stage."""

from collections import Counter
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from clipmill.engine.run import Run
from clipmill.engine.stage import Job, JobStage
from clipmill.storage.fingerprints import digest_table
from clipmill.tasks.vocabulary import glove


def _has_training_captions(run: Run) -> bool:
    return bool((run.table("ingest", "raw_captions")["split"] == "train").any())


class Vocabulary(JobStage):
    name = "vocabulary"
    reads = ("captions",)
    uses = ("vocabulary",)
    tables = ("vocabulary", "unknown_words")

    def prepare(self, run: Run) -> None:
        if _has_training_captions(run):
            self._vectors_digest(run)
            glove.width(run.settings.vocabulary.vectors)

    def _vectors_digest(self, run: Run) -> str:
        vectors = run.settings.vocabulary.vectors
        if isinstance(vectors, Path):
            return run.file_digest(vectors, "vocabulary.vectors")
        return f"{vectors} in {glove.GLOVE_6B.digest}"

    def inputs(self, run: Run, name: str) -> dict[str, Any]:
        if not _has_training_captions(run):
            return {}
        vectors = self._vectors_digest(run)
        captions = run.table("captions", "captions")
        texts = captions.loc[captions["split"] == "train", ["text"]]
        return {"training captions": digest_table(texts), "vocabulary.vectors": vectors}

    def compute(self, run: Run, job: Job) -> None:
        captions = run.table("captions", "captions")
        counts = Counter(" ".join(captions["text"][captions["split"] == "train"]).split())
        with run.store.scratch() as scratch:
            vectors = glove.load(run.settings.vocabulary.vectors, counts, scratch) if counts else {}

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

    def notes(self, run: Run) -> list[str]:
        known, unknown = (run.table(self.name, table)["count"].sum() for table in self.tables)
        if unknown <= 0.1 * (known + unknown):
            return []
        share = unknown / (known + unknown)
        return [f"{share:.0%} of the training captions' words are not in vocabulary.vectors."]
