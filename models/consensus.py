"""Choosing the caption that agrees most with what the model might say of a clip.

The likeliest caption is often too bland or too sure of a detail. Samples from the model stand in
for people's captions, and the one with the best CIDEr against the others wins. Since it is one of
them, it is a sentence that the model would say, and not a string of phrases that score.
"""

from collections.abc import Iterator
from functools import lru_cache

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from clipmill.models.network import Captioner, Encoded
from clipmill.models.words import END, MAX_LENGTH, PAD, START, UNKNOWN, banned

TEMPERATURE = 0.85
LONGEST, LENGTH_SIGMA = 4, 6.0  # of a phrase and of a caption, in words, as in CIDEr
SCORED_CLIPS = 700  # a phrase counts as no rarer than one clip in so many
ENDING_SHARE = 0.05  # of a last word's uses among the samples
SLOTS = 2**19 - 1  # phrases are counted by their hash, in a table of fixed size
Numbers = NDArray[np.int64]


def _phrases(captions: Numbers) -> Iterator[tuple[NDArray[np.intp], Numbers]]:
    """Yield for each length of phrase the caption and the hash of every occurrence."""
    hashes, whole = np.zeros_like(captions), np.ones(captions.shape, bool)
    for skipped in range(LONGEST):
        last = captions[:, skipped:]
        hashes = (hashes[:, : last.shape[1]] * 1_000_003 + last) % (2**42 - 11)
        whole = whole[:, : last.shape[1]] & (last >= UNKNOWN)
        yield whole.nonzero()[0], hashes[whole]


class Consensus(nn.Module):
    rarity: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("rarity", torch.ones(SLOTS, dtype=torch.float16))

    def fit(self, captions: Numbers, owners: NDArray[np.intp]) -> None:
        """Weigh each phrase by how few training clips have it in their [captions, length]."""
        clips, slots = owners.max() + 1, []
        for rows, hashes in _phrases(captions):
            pairs = np.unique(hashes * clips + owners[rows])
            phrases, counts = np.unique(pairs // clips, return_counts=True)
            slots.append((phrases % SLOTS, counts))
        with_phrase = np.full(SLOTS, max(clips / SCORED_CLIPS, 1))
        np.maximum.at(with_phrase, *map(np.concatenate, zip(*slots, strict=True)))
        self.rarity.copy_(torch.from_numpy(np.log((clips + 1) / with_phrase)))

    def choose(self, likeliest: Numbers, samples: Numbers) -> Numbers:
        """Return the best of one clip's [length] likeliest caption and [count, length] samples."""
        captions, which = np.unique(np.vstack([likeliest, samples]), axis=0, return_inverse=True)
        drawn = np.bincount(which[1:], minlength=len(captions))
        rarity, likeness = self.rarity.cpu().numpy(), torch.zeros(len(captions), len(captions))
        for rows, hashes in _phrases(captions):
            phrases, columns = np.unique(hashes, return_inverse=True)
            counts = np.zeros((len(captions), len(phrases)), np.float32)
            np.add.at(counts, (rows, columns), 1)
            weights = rarity[phrases % SLOTS].astype(np.float32)
            norms = np.sqrt(np.square(counts) @ np.square(weights))[:, None] + 1e-9
            shared = np.count_nonzero(counts, axis=0) > 1
            counts, weights = counts[:, shared], weights[shared] / norms
            # Saying a phrase twice earns no more than saying it once.
            likeness += torch.tensor((counts > 0) * weights) @ torch.tensor(counts * weights).T
        lengths = (captions >= UNKNOWN).sum(1)
        scores = likeness.numpy() * np.exp(
            -0.5 * ((lengths[:, None] - lengths) / LENGTH_SIGMA) ** 2
        )
        np.fill_diagonal(scores, 0)
        repeats = LONGEST * (drawn - 1).clip(min=0)  # a sample is no evidence for itself
        best: Numbers = captions[
            ((scores @ drawn + repeats + 1) * _whole(captions, drawn)).argmax()
        ]
        return best


def _whole(captions: Numbers, drawn: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Tell which captions end on a word that often ends one, as "a" and "in" do not."""
    last = captions[np.arange(len(captions)), (captions >= UNKNOWN).sum(1) - 1]
    uses = np.bincount(captions.ravel(), drawn.repeat(captions.shape[1]))
    return np.asarray(np.bincount(last, drawn)[last] >= ENDING_SHARE * uses[last])


def sample(network: Captioner, encoded: Encoded, count: int, seed: int = 0) -> Tensor:
    """Return [clips, count, length] of word numbers."""
    clips, device = len(encoded.steps), encoded.steps.device
    noise = _noise(count, network.output.out_features, device)
    live = torch.arange(clips * count, device=device)
    captions = live.new_full((len(live), MAX_LENGTH), PAD)
    state = tuple(part[live // count] for part in encoded.state)
    words = torch.full_like(live, START)
    for position in range(MAX_LENGTH):
        choices, state = network.next_words(encoded, position, live // count, words, state)
        choices += noise[(position + 5 * seed) % MAX_LENGTH][live % count]
        choices[:, banned(position)] = -torch.inf
        captions[live, position] = words = choices.max(1).indices
        going = words != END
        live, words, state = live[going], words[going], tuple(part[going] for part in state)
        if not len(live):
            break
    return captions.view(clips, count, MAX_LENGTH)


@lru_cache(maxsize=1)
def _noise(count: int, words: int, device: torch.device) -> Tensor:
    """Gumbel noise, which makes the largest logit a sample. Being the same for every clip, it gives
    a clip the same caption in any batch."""
    uniform = torch.rand(MAX_LENGTH, count, words, generator=torch.Generator().manual_seed(0))
    return (-TEMPERATURE * (-uniform.clamp(min=1e-12).log()).log()).to(device)
