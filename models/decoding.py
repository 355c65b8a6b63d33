"""Beam search over a batch of clips. A beam of one is greedy decoding."""

import torch
from torch import Tensor

from clipmill.models.network import Captioner, Encoded
from clipmill.models.words import END, MAX_LENGTH, PAD, START, banned


def decode(network: Captioner, encoded: Encoded, beam: int) -> Tensor:
    """Return [clips, length] of word numbers: each clip's best caption.

    Finished captions compete by log probability over the root of their length. Without that the
    shortest wins, and with the whole length one that repeats itself.
    """
    clips, device = len(encoded.steps), encoded.steps.device
    owner = torch.arange(clips, device=device).repeat_interleave(beam)  # [rows]
    first_row = torch.arange(clips, device=device)[:, None] * beam
    state = tuple(part[owner] for part in encoded.state)
    words = torch.full_like(owner, START)
    captions = owner.new_empty(len(owner), 0)
    ended = torch.zeros_like(owner, dtype=torch.bool)
    scores = torch.full((clips, beam), -torch.inf, device=device)
    scores[:, 0] = 0
    for position in range(MAX_LENGTH):
        logits, state = network.next_words(encoded, position, owner, words, state)
        choices = logits.float().log_softmax(-1)  # [rows, vocabulary]
        choices[:, banned(position)] = -torch.inf
        choices[ended] = -torch.inf
        choices[ended, PAD] = 0
        scores, best = (scores.view(-1, 1) + choices).view(clips, -1).topk(beam)
        parents = (first_row + best // choices.shape[1]).flatten()
        words = (best % choices.shape[1]).flatten()
        state = tuple(part[parents] for part in state)
        captions = torch.cat([captions[parents], words[:, None]], dim=1)
        ended = ended[parents] | (words == END)
        if ended.all():
            break
    if scores.isnan().any():
        raise FloatingPointError
    lengths = (captions != PAD).sum(1).view(clips, beam)
    return captions[(first_row + (scores / lengths.sqrt()).argmax(1, keepdim=True)).flatten()]
