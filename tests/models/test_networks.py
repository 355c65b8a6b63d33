import numpy as np
import pytest
import torch
from torch.nn import functional

from clipmill.models.catalogue import MODELS, PIXELS
from clipmill.models.classifiers import Convolution
from clipmill.models.decoding import decode
from clipmill.models.ensemble import Ensemble
from clipmill.models.layers import Cell, Dropout, Part, SummedCrossEntropy
from clipmill.models.mbr import TEMPERATURE, MbrSelector, sample
from clipmill.models.modern import Kernel
from clipmill.models.network import Shape
from clipmill.models.words import END, MAX_LENGTH, PAD, START, UNKNOWN, Words
from clipmill.tasks.evaluate.caption_metrics import CaptionScorer

CAPTIONERS = [name for name, spec in MODELS.items() if spec.captions]
FRAMES = 6


def build(name, frame_shape=(10,), words=8):
    torch.manual_seed(0)
    parts = [Part(frame_shape[-1], sparse=True)]
    return MODELS[name].network_class()(Shape(FRAMES, frame_shape, 16, 0, 2, words, 6, parts))


@pytest.mark.parametrize("name", CAPTIONERS)
@pytest.mark.parametrize("position", range(4))
def test_decoder_cannot_see_the_word_it_predicts(name, position):
    network = build(name).eval()
    encoded, clips = network.encode(torch.rand(1, FRAMES, 10)), torch.tensor([0])
    caption = torch.tensor([[4, 5, 6, 7, END]])
    changed = caption.clone()
    changed[0, position] = 9
    (before, expected), (after, _) = (
        network.word_states(encoded, clips, c) for c in (caption, changed)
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
        states, words = network.word_states(network.encode(frames), owners, targets)
        assert PAD not in words
        return functional.cross_entropy(network.output(states), words, reduction="sum")

    alone = [
        loss(frames[o][None], torch.tensor([0]), t[None])
        for o, t in zip(owners, targets, strict=True)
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
    states, _ = network.word_states(encoded, torch.tensor([0]), caption)
    assert caption.shape == (1, MAX_LENGTH)
    assert network.output(states).argmax(1).tolist() == caption[0].tolist()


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
    size = 16 if MODELS[name].reads == (PIXELS,) else 7
    network = build(name, (size, size, 3))
    network.calibrate([motions(10, size, 3)[0]])
    optimiser = torch.optim.Adam(network.parameters(), 1e-3 if name == "c3d" else 1e-2, fused=True)
    for _ in range(25 if name == "c3d" else 100):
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
    network = MODELS["tfp"].network_class()(Shape(10, (7, 7, 512), 4, 0, 2))
    assert network.dense.in_features == 4 * 3 * 3 * 512


@pytest.mark.parametrize("frames", [1, 2, 3, 4])
def test_convolution_has_the_same_gradient_in_bfloat16(frames):
    torch.manual_seed(0)
    layer, values = Convolution(32, 32), torch.randn(2, 32, frames, 16, 16)
    plain = functional.conv3d(values, layer.weight, padding=1)
    with torch.autocast("cpu", torch.bfloat16):
        mixed = layer(values).float()
    exact, ours = (torch.autograd.grad(y.square().sum(), layer.weight)[0] for y in (plain, mixed))
    assert (ours - exact).norm() < 0.02 * exact.norm()


def test_loss_and_its_gradient_are_torchs():
    torch.manual_seed(0)
    logits, targets = torch.randn(7, 5, requires_grad=True), torch.randint(5, (7,))
    ours = SummedCrossEntropy.apply(logits, targets)
    theirs = functional.cross_entropy(logits, targets, reduction="sum")
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(*(torch.autograd.grad(loss / 3, logits) for loss in (ours, theirs)))


@pytest.mark.parametrize("share", [0, 0.3, 0.8])
def test_dropout_drops_its_share_and_keeps_the_mean(share):
    torch.manual_seed(0)
    dropped = Dropout(share)(torch.ones(301, 333))
    assert (dropped == 0).float().mean() == pytest.approx(share, abs=0.01)
    assert dropped.mean() == pytest.approx(1, abs=0.02)


@torch.no_grad()
def test_cell_is_an_lstm():
    torch.manual_seed(0)
    ours, theirs, inputs = Cell(0, 3), torch.nn.LSTM(5, 3, bias=True), torch.randn(4, 2, 5)
    order = torch.arange(12).view(4, 3)[[0, 1, 3, 2]].flatten()  # torch puts the output gate last
    ours.gates.weight.copy_(theirs.weight_hh_l0[order])
    bias = theirs.bias_ih_l0 + theirs.bias_hh_l0 - torch.tensor([0, 1, 0, 0]).repeat_interleave(3)
    contexts = functional.linear(inputs, theirs.weight_ih_l0[order], bias[order])
    hidden = torch.stack([state[0] for state in ours.read(contexts.unbind())])
    torch.testing.assert_close(hidden, theirs(inputs)[0])


@torch.no_grad()
def test_samples_follow_the_models_probabilities():
    network = build("s2vt", words=3).eval()
    network.output.weight.zero_()
    network.output.bias[-3:] = TEMPERATURE * torch.tensor([0.6, 0.3, 0.1]).log()
    samples = sample(network, network.encode(torch.rand(1, FRAMES, 10)), 2000)[0]
    shares = samples[:, 0].bincount()[UNKNOWN:] / 2000
    torch.testing.assert_close(shares, torch.tensor([0, 0.6, 0.3, 0.1]), atol=0.04, rtol=0)


@pytest.mark.parametrize("name", CAPTIONERS)
@torch.no_grad()
def test_a_clip_gets_the_same_caption_in_any_batch(name):
    torch.manual_seed(0)
    shape = Shape(FRAMES, (10,), 16, 0, 0, 50, 6, [Part(10, sparse=True)], members=2)
    ensemble, frames = Ensemble(MODELS[name], shape).eval(), torch.rand(3, FRAMES, 10)
    for member in ensemble:
        member.output.weight *= 10
        member.output.bias[UNKNOWN] = 50
    together = ensemble.caption(frames, 3, 16)
    assert together == [ensemble.caption(clip[None], 3, 16)[0] for clip in frames]
    assert all(UNKNOWN not in caption for caption in together)


def test_mbr_chooses_the_best_cider_against_the_other_samples():
    chance, words = np.random.default_rng(0), Words(list("abcdefghijkl"))

    def drawn(count):
        return [" ".join(chance.permutation(list("abcdefghijkl"))[:5]) for _ in range(count)]

    def numbers(texts):
        return np.array([words.encode(text) for text in texts])

    training, selector = drawn(300), MbrSelector()
    selector.fit(numbers(training), np.arange(300) // 3)
    scorer = CaptionScorer([training[i : i + 3] for i in range(0, 300, 3)])
    for _ in range(5):
        samples, scores = drawn(12), []
        for caption in samples:
            others = [other.split() for other in samples if other != caption]
            scorer._references[0] = others
            scorer._norms[0] = [scorer._tf_idf_norms(other) for other in others]
            scores.append(scorer._overlap(caption.split(), 0)[1])
        chosen = words.decode(selector.choose(numbers(["a"])[0], numbers(samples)))
        assert scores[samples.index(chosen)] >= 0.98 * max(scores)


def test_mbr_never_stops_in_mid_sentence():
    endings = [f"thing{number}" for number in range(30)]
    words = Words(["a", "man", "sits", "in", *endings])
    texts = ["a man sits in a", *(f"a man sits in a {ending}" for ending in endings)]
    samples = np.array([words.encode(text) for text in texts])
    assert words.decode(MbrSelector().choose(samples[0], samples)) in texts[1:]


def test_kernel_learns_classes_that_no_line_separates():
    torch.manual_seed(0)
    frames = torch.randn(300, 1, 2)
    classes = (frames[:, 0].prod(1) > 0).long()
    network = Kernel(Shape(1, (2,), 50, 0, 2, parts=[Part(2, sparse=False)], clips=200))
    network.calibrate([frames[:200]])
    network.solve([(frames[:200], classes[:200], torch.ones(200))])
    predicted = network.probabilities(network.encode(frames[200:])).argmax(1)
    assert (predicted == classes[200:]).float().mean() > 0.85
