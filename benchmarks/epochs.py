"""An epoch of each model on made-up features, and s2vt's beside a plain loop over pairs.

Both sides see every caption. The plain loop has the same network, but encodes a clip for each of
its captions and computes on the padding. It is timed in float32 and under autocast.
"""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from timing import seconds
from torch.nn import functional

from clipmill.models.catalogue import MODELS
from clipmill.models.ensemble import Ensemble
from clipmill.models.hardware import fast_dtype
from clipmill.models.layers import Part
from clipmill.models.network import Shape
from clipmill.models.words import PAD, START, Words
from clipmill.tasks.features.device import choose_device
from clipmill.tasks.train.batches import Batches
from clipmill.tasks.train.examples import Examples
from clipmill.tasks.train.loop import Trainer
from clipmill.tasks.train.recipe import recipe_for
from clipmill.tasks.train.settings import TrainSettings

CLIPS, FRAMES, CAPTIONS, WORDS = 128, 15, 20, 5000  # but for the clips, as in MSR-VTT
SHAPES = {"embedding": (4096,), "pool5": (7, 7, 512), "pixels": (64, 64, 3)}


def made_up(captioned: bool) -> Examples:
    chance, ids = np.random.default_rng(0), np.arange(CLIPS)
    clips = pd.DataFrame({"clip_id": ids, "class_id": ids % 10, "weight": 1.0, "copies": 1})
    lengths = chance.gamma(5, 1.85, CLIPS * CAPTIONS).round().clip(2).astype(int)
    texts = [" ".join(map(str, chance.zipf(1.3, length) % WORDS)) for length in lengths]
    captions = pd.DataFrame({"clip_id": ids.repeat(CAPTIONS), "text": texts, "learned": True})
    return Examples(clips, captions if captioned else captions[:0], [])


def prepared(name: str, device: torch.device, **changes):
    spec = MODELS[name]
    recipe = replace(recipe_for(name, TrainSettings(), CLIPS), epochs=1, **changes)
    frame = SHAPES[spec.reads[0]]
    inputs = (torch.randn(CLIPS, FRAMES, *frame) - 0.7).relu().half().numpy()
    inputs = (100 * inputs).astype(np.uint8) if frame[-1] == 3 else inputs
    sizes = 10 * spec.classifies, WORDS * spec.captions, 50, [Part(frame[-1], sparse=True)], CLIPS
    network = Ensemble(spec, Shape(FRAMES, frame, recipe.width, recipe.dropout, *sizes)).to(device)
    words = Words(list(map(str, range(WORDS))))
    batches = Batches(made_up(spec.captions), inputs, words, recipe, device)
    for member in network:
        member.calibrate(batch.frames for batch in batches)
    return network, batches, inputs, recipe


def our_epoch(name: str, device: torch.device, scratch: Path, **changes) -> float:
    network, batches, _, recipe = prepared(name, device, **changes)
    return seconds(
        lambda: Trainer(network, recipe, scratch / name).fit(name, batches, []), repeats=2
    )


def plain_epoch(device: torch.device, dtype: torch.dtype, size: int) -> float:
    """Time a few batches, and scale that to the epoch."""
    (network,), batches, inputs, _ = prepared("s2vt", device)
    captions, owners = map(torch.from_numpy, batches.captions())
    optimiser, timed = torch.optim.AdamW(network.parameters()), max(size, 256)

    def learn(pairs: torch.Tensor) -> None:
        for batch in pairs.split(size):
            targets = captions[batch].to(device)
            targets = targets[:, : (targets != PAD).sum(1).max()]
            with torch.autocast(device.type, dtype, enabled=dtype != torch.float32):
                encoded = network.encode(torch.from_numpy(inputs[owners[batch]]).to(device))
                state, hidden = encoded.state, []
                read = functional.pad(targets[:, :-1], (1, 0), value=START).T
                for context, words in zip(encoded.context, read, strict=False):
                    output, state = network.step(context, words, state)
                    hidden.append(output)
                logits = network.output(network.dropout(torch.stack(hidden, 1))).flatten(0, 1)
                loss = functional.cross_entropy(logits, targets.flatten(), ignore_index=PAD)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()

    order = torch.randperm(len(captions))
    learn(order[-size:])
    return seconds(partial(learn, order[:timed])) * len(captions) / timed


def main(options, scratch: Path) -> None:
    device = choose_device(options.device)
    ours = our_epoch("s2vt", device, scratch, captions_per_clip=CAPTIONS)
    print(f"s2vt on {CLIPS * CAPTIONS:,} pairs: {ours:.1f} s")
    for dtype in {torch.float32: 0, fast_dtype(device, torch.bfloat16): 0}:
        plain = min(plain_epoch(device, dtype, size) for size in (64, 256))
        print(f"plain loop in {dtype}: {plain:.1f} s; {plain / ours:.1f} times", flush=True)
    for name in MODELS:
        print(f"{name}: {1000 * our_epoch(name, device, scratch) / CLIPS:.1f} s for 1,000 clips")
