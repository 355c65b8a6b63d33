"""Scoring captions that were made elsewhere."""

import json
from collections.abc import Sequence
from pathlib import Path

from clipmill.engine.errors import InputError
from clipmill.engine.progress import log
from clipmill.tasks.evaluate.caption_metrics import CaptionScorer
from clipmill.tasks.evaluate.meteor import meteor
from clipmill.tasks.ingest.dataset import read_references


def read_results(path: Path) -> dict[str, str]:
    """Read a COCO results list, also when it is grouped by id under "predictions"."""
    try:
        results = json.loads(path.read_bytes())
        if isinstance(results, dict):
            results = [row for rows in results["predictions"].values() for row in rows]
        pairs = [(str(row["image_id"]), row["caption"].strip()) for row in results]
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f'{path} is not a COCO results list: [{{"image_id": ..., "caption": "..."}}, ...].'
        ) from error
    captions: dict[str, str] = {}
    for clip_id, caption in pairs:
        if clip_id in captions:
            raise InputError(f"{path.name} has several captions for {clip_id!r}; give one.")
        captions[clip_id] = caption
    if not captions:
        raise InputError(f"{path.name} holds no captions.")
    return captions


def score_results(results: Path, reference_files: Sequence[Path]) -> dict[str, float]:
    captions, known = read_results(results), dict[str, list[str]]()
    for path in reference_files:
        known |= read_references(path)
    if unknown := [clip_id for clip_id in captions if clip_id not in known]:
        raise InputError(
            f"{len(unknown):,} of the {len(captions):,} ids in {results.name} have no reference "
            f"caption, such as {unknown[0]!r}."
        )
    log.info(
        "Scoring %s of the %s clips that have references.", f"{len(captions):,}", f"{len(known):,}"
    )
    texts, references = list(captions.values()), [known[clip_id] for clip_id in captions]
    scores = CaptionScorer(references).measure(texts).scores()
    return scores if (value := meteor(texts, references)) is None else scores | {"meteor": value}
