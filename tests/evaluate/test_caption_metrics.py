import math
import shutil
from importlib.util import find_spec

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clipmill.tasks.captions.tokenizer import tokenize
from clipmill.tasks.evaluate.caption_metrics import CaptionScorer
from clipmill.tasks.evaluate.meteor import meteor

REFERENCES = [
    ["A man plays a guitar.", "a man is playing the guitar on stage"],
    ["A dog runs in a field", "the dog is running", "a brown dog runs fast!"],
    ["a woman cooks rice"],
]
CAPTIONS = ["a man is playing a guitar", "A dog runs.", "a woman cooks a a meal"]

sentences = st.lists(st.sampled_from("abcde"), min_size=1, max_size=9).map(" ".join)
datasets = st.lists(
    st.tuples(sentences | st.just(""), st.lists(sentences, min_size=1, max_size=3)),
    min_size=1,
    max_size=5,
)


# The expected tokens are what pycocoevalcap's tokenizer gives.
@pytest.mark.parametrize(
    ("caption", "tokens"),
    [
        ("A man's dog can't, cannot, gonna run.", "a man 's dog ca n't can not gon na run"),
        ("The dogs' bowl isn't \"big\" (really)!", "the dogs bowl is n't big -lrb- really -rrb-"),
        ("Mr. Smith vs. Dr. J. Doe in the U.S. now", "mr. smith vs. dr. j. doe in the u.s. now"),
        ("It costs $5.50, 1,000 or 50% & 1/2 off...", "it costs $ 5.50 1,000 or 50 % & 1/2 off"),
        ("rock 'n' roll '80s, 80's o'clock ma'am", "rock 'n' roll '80s 80 's o'clock ma'am"),
        ("wow!! ok -- fine — R&B r&b c++ #1", "wow !! ok fine r&b r & b c++ # 1"),
        ("a dog.A cat,a black/white 2-year-old's", "a dog.a cat a black/white 2-year-old 's"),
        ("<unk> 3.5mm naïve 😀 “hi” a|||b", "<unk> 3.5 mm naïve hi a | | | b"),
    ],
)
def test_tokenize(caption, tokens):
    assert tokenize(caption) == tokens.split()


@settings(derandomize=True, deadline=None)
@given(st.text())
def test_no_token_holds_white_space(caption):
    tokens = tokenize(caption)
    assert " ".join(tokens).split() == tokens


def test_scores_by_hand():
    scores = CaptionScorer([["a b c d"], ["e f g h"]]).measure(["a b c d", "e g"]).scores()
    brevity = math.exp(1 - 8 / 6)
    assert scores == pytest.approx(
        {
            "bleu1": brevity,
            "bleu2": brevity * 0.75 ** (1 / 2),
            "bleu3": brevity * 0.75 ** (1 / 3),
            "bleu4": brevity * 0.75 ** (1 / 4),
            "rouge_l": (1 + 2.44 * 0.5 / (0.5 + 1.44)) / 2,
            "cider": (10 + 10 * math.sqrt(0.5) * math.exp(-4 / 72) / 4) / 2,
        }
    )


@settings(derandomize=True, deadline=None, max_examples=60)
@given(datasets)
def test_scores_equal_the_standard_ones(dataset):
    bleu = pytest.importorskip("pycocoevalcap.bleu.bleu").Bleu()
    rouge = pytest.importorskip("pycocoevalcap.rouge.rouge").Rouge()
    cider = pytest.importorskip("pycocoevalcap.cider.cider").Cider()
    captions, references = zip(*dataset, strict=True)
    given_to = dict(enumerate(references)), {n: [text] for n, text in enumerate(captions)}
    expected = [
        *bleu.compute_score(*given_to, verbose=0)[0],
        rouge.compute_score(*given_to)[0],
        cider.compute_score(*given_to)[0],
    ]
    scores = CaptionScorer(references).measure(captions).scores()
    assert list(scores.values()) == pytest.approx(expected)


def test_a_resample_scores_like_those_clips():
    clips = np.array([2, 0, 0])
    measured = CaptionScorer(REFERENCES).measure(CAPTIONS)
    direct = CaptionScorer([REFERENCES[n] for n in clips]).measure([CAPTIONS[n] for n in clips])
    expected = direct.scores() | {"cider": measured.cider[clips].mean()}
    assert measured.scores(clips) == pytest.approx(expected)


def test_nothing_scores_zero():
    assert set(CaptionScorer(REFERENCES).measure(["", "...", " "]).scores().values()) == {0}
    assert set(CaptionScorer([]).measure([]).scores().values()) == {0}


def test_captions_and_references_must_pair_up():
    with pytest.raises(ValueError, match="2 captions for 3 clips"):
        CaptionScorer(REFERENCES).measure(CAPTIONS[:2])
    with pytest.raises(ValueError, match="at least one reference"):
        CaptionScorer([["a dog"], []])
    with pytest.raises(ValueError, match="one caption"):
        meteor(CAPTIONS[:2], REFERENCES)


def test_meteor_is_absent_without_java(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert meteor(CAPTIONS, REFERENCES) is None


@pytest.mark.skipif(not (shutil.which("java") and find_spec("pycocoevalcap")), reason="optional")
def test_meteor_keeps_awkward_captions_with_their_clips():
    captions = ["a man\r\nsings ||| loudly", "a dog\u2028runs", "a woman cooks"]
    references = [["a man sings ||| loudly"], ["a cat", "a dog\rruns"], ["A woman cooks."]]
    assert meteor(captions, references) == pytest.approx(1)
