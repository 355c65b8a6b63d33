from pkgutil import resolve_name

import pytest
import torch
from torch.nn import functional

from clipmill.models.catalogue import MODELS, PIXELS
from clipmill.models.decoding import decode
from clipmill.models.network import Shape
from clipmill.models.words import END, MAX_LENGTH, PAD, START, UNKNOWN, Words

CAPTIONERS = [name for name, spec in MODELS.items() if spec.captions]
FRAMES = 6


def build(name, frame_shape=(10,), words=8):
    torch.manual_seed(0)
    return resolve_name(MODELS[name].network)(Shape(FRAMES, frame_shape, 16, 0, 2, words, 6))


@pytest.mark.parametrize("name", CAPTIONERS)
@pytest.mark.parametrize("position", range(4))
def test_decoder_cannot_see_the_word_it_predicts(name, position):
    network = build(name).eval()
    encoded, clips = network.encode(torch.rand(1, FRAMES, 10)), torch.tensor([0])
    caption = torch.tensor([[4, 5, 6, 7, END]])
    changed = caption.clone()
    changed[0, position] = 9
    (before, expected), (after, _) = (
        network.word_logits(encoded, clips, c) for c in (caption, changed)
    )
    assert expected.tolist() == caption[0].tolist()
    assert torch.equal(before[: position + 1], after[: position + 1])
    assert not torch.equal(before[position + 1], after[position + 1])


@pytest.mark.parametrize("name", CAPTIONERS)
def test_captions_trained_together_lose_what_they_lose_alone(name):
    network, frames = build(name).eval(), torch.rand(2, FRAMES, 10)
    targets = torch.tensor([[4, 5, 6, END], [7, 8, END, PAD], [9, END, PAD, PAD]])
    owners = torch.tensor([1, 0, 1])

    def loss(frames, owners, targets):
        logits, words = network.word_logits(network.encode(frames), owners, targets)
        assert PAD not in words
        return functional.cross_entropy(logits, words, reduction="sum")

    alone = [
        loss(frames[o][None], torch.tensor([0]), t[None]) for o, t in zip(owners, targets, strict=True)
    ]
    torch.testing.assert_close(loss(frames, owners, targets), sum(alone))


@pytest.mark.parametrize("name", CAPTIONERS)
@pytest.mark.parametrize("beam", [1, 3, 20])
@torch.no_grad()
def test_decoding_is_batched_and_emits_only_words(name, beam):
    network, frames = build(name).eval(), torch.rand(3, FRAMES, 10)
    network.output.weight *= 30
    network.output.bias[[UNKNOWN, PAD, START]] = 50
    words = Words(list("abcdefgh"))
    together = [words.decode(row) for row in decode(network, network.encode(frames), beam).tolist()]
    alone = [decode(network, network.encode(clip[None]), beam)[0].tolist() for clip in frames]
    assert together == list(map(words.decode, alone))
    assert all(text and "<" not in text for text in together)


@torch.no_grad()
def test_greedy_decoding_follows_the_trained_predictions():
    network = build("s2vt").eval()
    network.output.bias[[UNKNOWN, PAD, START, END]] = -50
    encoded = network.encode(torch.rand(1, FRAMES, 10))
    caption = decode(network, encoded, beam=1)
    logits, _ = network.word_logits(encoded, torch.tensor([0]), caption)
    assert caption.shape == (1, MAX_LENGTH)
    assert logits.argmax(1).tolist() == caption[0].tolist()


def motions(count, size, channels):
    """A bar that crosses a noisy picture, and the same pictures in reverse."""
    forward = 0.2 * torch.rand(count, FRAMES, size, size, channels)
    for frame in range(FRAMES):
        forward[:, frame, :, frame * size // FRAMES] += 0.8
    return 255 * torch.cat([forward, forward.flip(1)]), torch.arange(2).repeat_interleave(count)


@pytest.mark.parametrize(
    ("name", "accuracy"), [("vote", 0.5), ("tfp", 1), ("lstm", 1), ("c3d", 1), ("multitask", 1)]
)
def test_order_aware_models_tell_a_motion_from_its_reverse(name, accuracy):
    size = 16 if MODELS[name].reads == PIXELS else 7
    network = build(name, (size, size, 3))
    optimiser = torch.optim.Adam(network.parameters(), 1e-3 if name == "c3d" else 1e-2, fused=True)
    for _ in range(25):
        frames, classes = motions(4, size, 3)
        optimiser.zero_grad()
        functional.nll_loss(
            network.class_logits(network.encode(frames)).log_softmax(-1).mean(1), classes
        ).backward()
        optimiser.step()
    frames, classes = motions(10, size, 3)
    predicted = network.eval().probabilities(network.encode(frames)).argmax(1)
    assert (predicted == classes).float().mean() == accuracy


def test_vote_takes_the_majority_and_not_the_loudest_frame():
    network = build("vote", (2,)).eval()
    network.head = torch.nn.Identity()
    steps = torch.tensor([[[0.1, 0], [0.1, 0], [0, 99]]])
    encoded = network.encode(torch.ones(1, 3, 2))._replace(steps=steps)
    assert network.probabilities(encoded).argmax() == 0


def test_temporal_pooling_keeps_the_last_short_window():
    network = resolve_name(MODELS["tfp"].network)(Shape(10, (7, 7, 512), 4, 0, 2))
    assert network.dense.in_features == 4 * 3 * 3 * 512
