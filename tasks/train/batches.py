"""Batches of clips with their labels and captions, from inputs that need not fit in memory."""

from collections.abc import Iterable, Iterator
from copy import copy
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from clipmill.engine.stopping import check_stop
from clipmill.models.clip_text import TextEncoder
from clipmill.models.words import MAX_LENGTH, PAD, Words
from clipmill.tasks.features.text import embed_texts
from clipmill.tasks.train.agreement import agreement
from clipmill.tasks.train.examples import Examples
from clipmill.tasks.train.recipe import Recipe

SHARPNESS = 3  # how strongly the draw favours captions that agree with their clip's others


class Batch(NamedTuple):
    frames: Tensor  # [clips, frames, ...]
    classes: Tensor  # [clips], or with several labels a clip, [clips, classes] of flags
    weights: Tensor  # [clips], of the class loss; 0 for a clip without a class
    targets: Tensor  # [captions, length] of words, longest first, or [captions, joint] of vectors
    owners: Tensor  # [captions], each caption's clip


def spool(arrays: Iterable[NDArray[Any]], path: Path) -> NDArray[Any]:
    """Decode arrays once into a plain file, which the system pages in as memory allows."""
    with path.open("wb") as file:
        for array in arrays:
            check_stop()
            file.write(array.data)
    return np.memmap(path, array.dtype, "r").reshape(-1, *array.shape)


def _encoded(texts: list[str], words: Words | TextEncoder) -> NDArray[Any]:
    if isinstance(words, TextEncoder):
        return embed_texts(words, texts).numpy()
    return np.array([words.encode(text) for text in texts], np.int64).reshape(-1, MAX_LENGTH)


class Batches:
    """One split's clips. `inputs` has a row for each of `examples.clips`."""

    def __init__(
        self,
        examples: Examples,
        inputs: NDArray[Any],
        words: Words | TextEncoder,
        recipe: Recipe,
        device: torch.device,
    ) -> None:
        clips, learned = examples.clips, examples.learned_captions()
        self._inputs, self._size, self.device = inputs, recipe.batch_size, device
        self._classes: NDArray[Any] = clips["class_id"].to_numpy().clip(min=0)
        if examples.label_sets is not None:
            self._classes = examples.label_matrix()
        self._weights = clips["weight"].to_numpy(np.float32)
        self._order = np.arange(len(clips))
        copies = clips["copies"].to_numpy()
        if examples.captions.empty:
            self._order = self._order.repeat(copies)
        else:  # resampling is for the classes, so it must not repeat or drop captions
            self._weights = self._weights * copies.astype(np.float32)
        self._targets = _encoded(learned["text"].tolist(), words)
        of_clip, none = learned.groupby("clip_id").indices, np.empty(0, np.intp)
        self._captions = [of_clip.get(clip_id, none) for clip_id in clips["clip_id"]]
        self._drawn = recipe.captions_per_clip
        self._odds = np.ones(len(learned))
        if max(map(len, self._captions), default=0) > self._drawn:
            self._odds = agreement(learned) ** SHARPNESS + 1e-6

    def __len__(self) -> int:
        return -(-len(self._order) // self._size)

    def __iter__(self) -> Iterator[Batch]:
        return self._cut(self._order, torch.Generator().manual_seed(0))

    def captions(self) -> tuple[NDArray[np.int64], NDArray[np.intp]]:
        """Return all captions as [captions, length], and the number of each one's clip."""
        owners = np.arange(len(self._captions)).repeat([len(own) for own in self._captions])
        return self._targets[np.concatenate(self._captions)], owners

    def label_shares(self) -> Tensor:
        """Return the share of an epoch's weight that has each label. It is never 0 or 1."""
        weights = self._weights * np.bincount(self._order, minlength=len(self._weights))
        totals = np.einsum("i,ij->j", weights, self._classes)
        return torch.from_numpy((totals + 0.5) / (weights.sum() + 1))

    def clips_by_class(self) -> NDArray[np.bool_]:
        """Return [clips, classes] of flags. A clip that an epoch leaves out has none."""
        classes = self._classes
        flags = (
            classes if classes.ndim > 1 else classes[:, None] == range(classes.max(initial=0) + 1)
        )
        return np.asarray(flags & np.isin(np.arange(len(flags)), self._order)[:, None])

    def only(self, clips: NDArray[np.intp]) -> Batches:
        """Return the batches of the clips with these numbers."""
        fewer = copy(self)
        fewer._order = self._order[np.isin(self._order, clips)]
        return fewer

    def shuffled(self) -> Iterator[Batch]:
        """Draws on torch's random state."""
        return self._cut(self._order[torch.randperm(len(self._order)).numpy()], None)

    def _cut(self, order: NDArray[np.intp], chance: torch.Generator | None) -> Iterator[Batch]:
        # The first few to finish a race at these speeds are a weighted draw without replacement.
        finish = torch.empty(len(self._odds)).exponential_(generator=chance).numpy() / self._odds
        for clips in np.array_split(order, len(self)) if self else ():
            check_stop()
            captions = [self._captions[clip] for clip in clips]
            captions = [own[finish[own].argsort()[: self._drawn]] for own in captions]
            owners = np.arange(len(clips)).repeat([len(own) for own in captions])
            targets = self._targets[np.concatenate(captions)]
            longest = np.argsort((targets == PAD).sum(1), kind="stable")
            parts = self._inputs[clips], self._classes[clips], self._weights[clips]
            arrays = (*parts, targets[longest], owners[longest])
            yield Batch(*(torch.from_numpy(array).to(self.device) for array in arrays))
