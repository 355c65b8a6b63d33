"""Minimum Bayes risk (MBR) decoding, with CIDEr as the utility.

The most likely caption is often too bland, or too sure of a detail. So captions are sampled from
the model, and the one with the best CIDEr against the other samples is chosen. The result is always
a sentence that the model produced, and never just a string of high-scoring n-grams.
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
MAX_NGRAM, LENGTH_SIGMA = 4, 6.0  # CIDEr's longest n-gram and length penalty.
IDF_CLIPS = 700  # An n-gram's IDF is capped at that of one clip in this many.
MIN_ENDING_SHARE = 0.05  # A word may end a caption if this share of its uses in the samples do.
HASH_SLOTS = 2**19 - 1  # IDF weights are stored in a hash table of this size.
Tokens = NDArray[np.int64]


def _ngrams(captions: Tokens) -> Iterator[tuple[NDArray[np.intp], Tokens]]:
    """For each n, yield the caption index and the hash of every n-gram."""
    hashes, valid = np.zeros_like(captions), np.ones(captions.shape, bool)
    for offset in range(MAX_NGRAM):
        last = captions[:, offset:]
        hashes = (hashes[:, : last.shape[1]] * 1_000_003 + last) % (2**42 - 11)
        valid = valid[:, : last.shape[1]] & (last >= UNKNOWN)
        yield valid.nonzero()[0], hashes[valid]


class MbrSelector(nn.Module):
    rarity: Tensor  # Each n-gram's inverse document frequency (IDF), by its hash.

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("rarity", torch.ones(HASH_SLOTS, dtype=torch.float16))

    def fit(self, captions: Tokens, owners: NDArray[np.intp]) -> None:
        """Compute the IDF from training captions [captions, length] and each one's clip number."""
        clips, slots = owners.max() + 1, []
        for rows, hashes in _ngrams(captions):
            pairs = np.unique(hashes * clips + owners[rows])
            ngrams, counts = np.unique(pairs // clips, return_counts=True)
            slots.append((ngrams % HASH_SLOTS, counts))
        document_frequency = np.full(HASH_SLOTS, max(clips / IDF_CLIPS, 1))
        np.maximum.at(document_frequency, *map(np.concatenate, zip(*slots, strict=True)))
        self.rarity.copy_(torch.from_numpy(np.log((clips + 1) / document_frequency)))

    def choose(self, searched: Tokens, samples: Tokens) -> Tokens:
        """Choose among one clip's beam-search caption [length] and its samples [count, length]."""
        captions, which = np.unique(np.vstack([searched, samples]), axis=0, return_inverse=True)
        sample_counts = np.bincount(which[1:], minlength=len(captions))
        idf, similarity = self.rarity.cpu().numpy(), torch.zeros(len(captions), len(captions))
        for rows, hashes in _ngrams(captions):
            ngrams, columns = np.unique(hashes, return_inverse=True)
            counts = np.zeros((len(captions), len(ngrams)), np.float32)
            np.add.at(counts, (rows, columns), 1)
            weights = idf[ngrams % HASH_SLOTS].astype(np.float32)
            norms = np.sqrt(np.square(counts) @ np.square(weights))[:, None] + 1e-9
            shared = np.count_nonzero(counts, axis=0) > 1
            counts, weights = counts[:, shared], weights[shared] / norms
            # A repeated n-gram counts only once.
            similarity += torch.tensor((counts > 0) * weights) @ torch.tensor(counts * weights).T
        lengths = (captions >= UNKNOWN).sum(1)
        scores = similarity.numpy() * np.exp(
            -0.5 * ((lengths[:, None] - lengths) / LENGTH_SIGMA) ** 2
        )
        np.fill_diagonal(scores, 0)
        # A caption is scored against identical samples, but not against itself.
        repeats = MAX_NGRAM * (sample_counts - 1).clip(min=0)
        utility = (scores @ sample_counts + repeats + 1) * _is_complete(captions, sample_counts)
        best: Tokens = captions[utility.argmax()]
        return best


def _is_complete(captions: Tokens, sample_counts: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Return which captions end on a plausible last word, unlike "a" or "in"."""
    last = captions[np.arange(len(captions)), (captions >= UNKNOWN).sum(1) - 1]
    uses = np.bincount(captions.ravel(), sample_counts.repeat(captions.shape[1]))
    return np.asarray(np.bincount(last, sample_counts)[last] >= MIN_ENDING_SHARE * uses[last])


def sample(network: Captioner, encoded: Encoded, count: int, seed: int = 0) -> Tensor:
    """Sample `count` captions for each clip, as [clips, count, length] of token ids."""
    clips, device = len(encoded.steps), encoded.steps.device
    noise = _gumbel_noise(count, network.output.out_features, device)
    active = torch.arange(clips * count, device=device)
    captions = active.new_full((len(active), MAX_LENGTH), PAD)
    state = tuple(part[active // count] for part in encoded.state)
    words = torch.full_like(active, START)
    for position in range(MAX_LENGTH):
        logits, state = network.next_words(encoded, position, active // count, words, state)
        logits += noise[(position + 5 * seed) % MAX_LENGTH][active % count]
        logits[:, banned(position)] = -torch.inf
        captions[active, position] = words = logits.max(1).indices
        unfinished = words != END
        active, words, state = (
            active[unfinished],
            words[unfinished],
            tuple(part[unfinished] for part in state),
        )
        if not len(active):
            break
    return captions.view(clips, count, MAX_LENGTH)


@lru_cache(maxsize=1)
def _gumbel_noise(count: int, words: int, device: torch.device) -> Tensor:
    """Return noise for Gumbel-max sampling.

    Every clip gets the same noise, so a clip's caption does not depend on its batch.
    """
    uniform = torch.rand(MAX_LENGTH, count, words, generator=torch.Generator().manual_seed(0))
    return (-TEMPERATURE * (-uniform.clamp(min=1e-12).log()).log()).to(device)
