"""Choosing the caption that agrees most with what the model might say of a clip.

The likeliest caption is often too bland or too sure of a detail. One that shares many phrases with
samples from the model is likelier to share them with a person's caption.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import lru_cache

import torch
from torch import Tensor

from clipmill.models.network import Captioner, Encoded
from clipmill.models.words import END, MAX_LENGTH, PAD, START, banned, spoken

TEMPERATURE = 0.85
CLIP_WORDS = 60  # about how many chances a word has to occur among one clip's captions
RARER = 3  # each further word makes a phrase about this many times rarer
Caption = tuple[int, ...]


def consensus(network: Captioner, encoded: Encoded, likeliest: Tensor, count: int) -> list[Caption]:
    """Choose for each clip among `count` samples and its row of `likeliest`."""
    # The output's bias starts as the words' log frequencies, and stays near them.
    frequencies = network.output.bias.softmax(0).tolist()
    samples = sample(network, encoded, count).tolist()
    return [
        _choose(spoken(first), [spoken(row) for row in rows], frequencies)
        for first, rows in zip(likeliest.tolist(), samples, strict=True)
    ]


def sample(network: Captioner, encoded: Encoded, count: int) -> Tensor:
    """Return [clips, count, length] of word numbers."""
    clips, device = len(encoded.steps), encoded.steps.device
    noise = _noise(count, network.output.out_features, device)
    live = torch.arange(clips * count, device=device)
    captions = live.new_full((len(live), MAX_LENGTH), PAD)
    state = tuple(part[live // count] for part in encoded.state)
    words = torch.full_like(live, START)
    for position in range(MAX_LENGTH):
        hidden, state = network.step(encoded.context[position][live // count], words, state)
        choices = network.output(hidden).add_(noise[position][live % count])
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


def _choose(first: Caption, samples: list[Caption], frequencies: Sequence[float]) -> Caption:
    vectors = {caption: _phrases(caption, frequencies) for caption in (first, *samples)}
    total: defaultdict[Caption, float] = defaultdict(float)
    for caption in samples:
        for phrase, weight in vectors[caption].items():
            total[phrase] += weight

    def support(caption: Caption) -> float:
        own = caption in samples  # a sample is no evidence for itself
        return sum(w * (total[phrase] - own * w) for phrase, w in vectors[caption].items())

    return max(vectors, key=support)


def _phrases(caption: Caption, frequencies: Sequence[float]) -> dict[Caption, float]:
    """Weigh the phrases of one to four words by rarity, with each length as one unit vector."""
    weights: dict[Caption, float] = {}
    for length in range(1, 5):
        counts = Counter(caption[i : i + length] for i in range(len(caption) - length + 1))
        rarity = {}
        for phrase in counts:
            expected = CLIP_WORDS * min(frequencies[w] for w in phrase) / RARER ** (length - 1)
            rarity[phrase] = -math.log(-math.expm1(-max(expected, 1e-9)))
        norm = math.hypot(*(rarity[phrase] * n for phrase, n in counts.items())) or 1
        weights |= {phrase: value / norm for phrase, value in rarity.items()}
    return weights
