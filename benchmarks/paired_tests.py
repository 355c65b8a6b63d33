"""How often the tests of `clipmill compare` find a difference that is not there, and their speed.

Run it as `python benchmarks/paired_tests.py`. The answers are drawn, so it needs no data.
"""

import time

import numpy as np
import pandas as pd

from clipmill.comparison import significance
from clipmill.comparison.pairs import caption_tests, label_tests
from clipmill.comparison.significance import LEVEL, exact_test

DRAWS, CLIPS_PER_SOURCE = 1000, 4


def luck(random, sources, *shape):
    """A model's luck on each clip, most of which it shares with the other clips of the source."""
    shared = random.normal(size=(sources.max() + 1, *shape))[sources]
    return shared + 0.3 * random.normal(size=shared.shape)


def accuracy(random, sources, *, by_source=True):
    right = (luck(random, sources) > 0 for _ in range(2))
    return exact_test(*right, sources if by_source else np.arange(len(sources)))


def accuracy_by_clip(random, sources):
    return accuracy(random, sources, by_source=False)


def mean_average_precision(random, sources, classes=10):
    """The second model is bolder than the first, and ranks no better."""
    truth, answers = (random.random((sources.max() + 1, classes)) < 0.2)[sources], []
    for boldness in (1, 4):
        logits = boldness * (truth - 0.5 + luck(random, sources, classes))
        given = {"truth": truth, "labels": logits > 0}
        columns = {name: list(map(np.flatnonzero, flags)) for name, flags in given.items()}
        answers.append(pd.DataFrame(columns | {"probabilities": list(1 / (1 + np.exp(-logits)))}))
    return label_tests(*answers, sources, list(range(classes)))["map"]


def cider(random, sources):
    texts = [f"a clip of thing{source} in place{source}" for source in sources]
    truth = pd.DataFrame({"truth": [(text,) for text in texts]})
    written = (np.where(luck(random, sources) > 0, texts, "a clip of nothing") for _ in range(2))
    return caption_tests(*(truth.assign(prediction=each) for each in written), sources)["cider"]


if __name__ == "__main__":
    tests = accuracy, accuracy_by_clip, mean_average_precision, cider
    random = np.random.default_rng(0)
    for test in tests:
        started = time.process_time()
        test(random, np.arange(20_000) // CLIPS_PER_SOURCE)
        print(f"{test.__name__}: {time.process_time() - started:.1f} CPU seconds for 20,000 clips")
    significance.SWAPS = 199  # Fewer swaps blur a p-value, and do not bias it.
    for test in tests:
        p_values = [test(random, np.arange(200) // CLIPS_PER_SOURCE).p_value for _ in range(DRAWS)]
        print(f"{test.__name__}: {np.mean(np.array(p_values) <= LEVEL):.1%} false findings")
