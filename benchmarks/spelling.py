"""Measure caption cleaning: accuracy on labelled words, speed, and vocabulary."""

import argparse
import json
import time
from collections import Counter
from importlib.resources import files
from pathlib import Path

import pandas as pd
from symspellpy import SymSpell

from clipmill.tasks.captions.cleaning import Cleaned, clean

SYMSPELL_SAMPLE = 2000


def read_annotations(paths: list[Path]) -> pd.DataFrame:
    rows = []
    for path in paths:
        content = json.loads(path.read_text(encoding="utf-8"))
        splits = {video["video_id"]: video["split"] for video in content["videos"]}
        rows += [
            (str(row["sen_id"]), row["video_id"], row["caption"], splits[row["video_id"]])
            for row in content["sentences"]
        ]
    return pd.DataFrame(rows, columns=["caption_id", "clip_id", "raw", "split"])


def report_accuracy(cleaned: Cleaned, labels: Path) -> None:
    changes = cleaned.changes.set_index(["caption_id", "word"])["replacement"].to_dict()
    table = pd.read_csv(labels, sep="\t", dtype=str, keep_default_na=False)
    outcomes: dict[str, list[bool]] = {"typos corrected": [], "right words kept": []}
    for caption_id, word, right in table[["sen_id", "word", "right"]].to_numpy():
        accepted = right.split("|")
        kind = "right words kept" if word in accepted else "typos corrected"
        outcomes[kind].append(changes.get((caption_id, word), word) in accepted)
    for kind, hits in outcomes.items():
        print(f"{kind}: {sum(hits)} of {len(hits)} ({sum(hits) / max(len(hits), 1):.1%})")


def symspell_seconds(raw: pd.Series) -> float:
    """Estimate the CPU time of `lookup_compound` on every caption, leaving out its start-up."""
    data = files("symspellpy")
    symspell = SymSpell()
    symspell.load_dictionary(str(data / "frequency_dictionary_en_82_765.txt"), 0, 1)
    symspell.load_bigram_dictionary(str(data / "frequency_bigramdictionary_en_243_342.txt"), 0, 2)
    sample = raw.sample(min(SYMSPELL_SAMPLE, len(raw)), random_state=0)
    start = time.process_time()
    for caption in sample:
        symspell.lookup_compound(caption, max_edit_distance=2)
    return (time.process_time() - start) * len(raw) / len(sample)


def report_vocabulary(name: str, captions: pd.DataFrame, known: set[str]) -> None:
    every = Counter(" ".join(captions["text"]).split())
    training = set(" ".join(captions.loc[captions["split"] == "train", "text"]).split())
    unknown = sum(count for word, count in every.items() if word not in known)
    print(
        f"{name}: {len(every)} distinct words, {len(training)} in training, "
        f"{len(training & known)} of those with a vector; <unk> rate {unknown / every.total():.3%}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("annotations", nargs="+", type=Path, help="MSR-VTT annotation files")
    parser.add_argument("--labels", type=Path, required=True, help="TSV of sen_id, word, right")
    parser.add_argument("--vectors", type=Path, help="a GloVe text file, for the <unk> rate")
    arguments = parser.parse_args()

    captions = read_annotations(arguments.annotations)
    start = time.process_time()
    cleaned = clean(captions, spell=True, overrides={})
    ours = time.process_time() - start
    foreign = (~cleaned.captions["english"]).sum()
    print(f"{len(captions)} captions, {len(cleaned.changes)} changes, {foreign} not English")
    report_accuracy(cleaned, arguments.labels)
    theirs = symspell_seconds(captions["raw"])
    print(f"CPU time: {ours:.1f} s, lookup_compound {theirs:.0f} s ({theirs / ours:.1f}x)")
    if arguments.vectors:
        with arguments.vectors.open(encoding="utf-8") as lines:
            known = {line.split(" ", 1)[0] for line in lines}
        report_vocabulary("before", clean(captions, spell=False, overrides={}).captions, known)
        report_vocabulary("after", cleaned.captions, known)


if __name__ == "__main__":
    main()
