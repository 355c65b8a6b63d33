"""Beam search over a batch of clips. A beam of one is greedy decoding."""

import torch
from torch import Tensor

from clipmill.models.network import Captioner, Encoded
from clipmill.models.words import END, MAX_LENGTH, PAD, START, banned


def decode(network: Captioner, encoded: Encoded, beam: int) -> Tensor:
    """Return [clips, length] of token ids: each clip's most likely caption.

    Log probabilities are divided by the square root of the length. With no length normalisation the
    shortest caption wins, and dividing by the full length favours captions that repeat themselves.
    """
    clips, device = len(encoded.steps), encoded.steps.device
    clip_of_row = torch.arange(clips, device=device).repeat_interleave(beam)  # [rows]
    first_row = torch.arange(clips, device=device)[:, None] * beam
    state = tuple(part[clip_of_row] for part in encoded.state)
    words = torch.full_like(clip_of_row, START)
    captions = clip_of_row.new_empty(len(clip_of_row), 0)
    ended = torch.zeros_like(clip_of_row, dtype=torch.bool)
    scores = torch.full((clips, beam), -torch.inf, device=device)
    scores[:, 0] = 0
    for position in range(MAX_LENGTH):
        logits, state = network.next_words(encoded, position, clip_of_row, words, state)
        log_probs = logits.float().log_softmax(-1)  # [rows, vocabulary]
        log_probs[:, banned(position)] = -torch.inf
        log_probs[ended] = -torch.inf
        log_probs[ended, PAD] = 0
        scores, best = (scores.view(-1, 1) + log_probs).view(clips, -1).topk(beam)
        parents = (first_row + best // log_probs.shape[1]).flatten()
        words = (best % log_probs.shape[1]).flatten()
        state = tuple(part[parents] for part in state)
        captions = torch.cat([captions[parents], words[:, None]], dim=1)
        ended = ended[parents] | (words == END)
        if ended.all():
            break
    if scores.isnan().any():
        raise FloatingPointError
    lengths = (captions != PAD).sum(1).view(clips, beam)
    return captions[(first_row + (scores / lengths.sqrt()).argmax(1, keepdim=True)).flatten()]
