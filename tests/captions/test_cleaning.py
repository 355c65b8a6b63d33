import os
import subprocess
import sys

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clipmill.engine.errors import InputError
from clipmill.tasks.captions import typos
from clipmill.tasks.captions.cleaning import clean
from clipmill.tasks.captions.english import english
from clipmill.tasks.captions.language import is_english
from clipmill.tasks.captions.tokenizer import tokenize
from clipmill.tasks.captions.words import words

SCENES = [
    "a man is playing a guitar on a stage",
    "a woman is cooking rice in the kitchen",
    "a horse is running in a field",
    "people are walking around a house",
    "a boy is playing minecraft on a tv",
    "a girl is talking to the camera",
]
BACKGROUND = [(f"clip{n}", SCENES[n % len(SCENES)], "train") for n in range(24)]


def table(rows):
    frame = pd.DataFrame(rows, columns=["clip_id", "raw", "split"])
    return frame.assign(caption_id=[str(n) for n in range(len(frame))])


def cleaned(*clip, spell=True, overrides=None):
    """Clean the first caption of a test clip, beside a tiny training set."""
    captions = table([*(("new", raw, "test") for raw in clip), *BACKGROUND])
    return clean(captions, spell=spell, overrides=overrides or {}).captions["text"][0]


@pytest.mark.parametrize(
    ("raw", "text"),
    [
        ("A man's  dog can't (really) run!!", "a man 's dog ca n't really run"),
        ("Salt & pepper, 50% off: $5.50", "salt and pepper 50 percent off 5.50"),
        ("a man/woman stops.Then a T-shirt", "a man woman stops then a t-shirt"),
        ("Dr. Lee in the U.S. at 5:30", "dr. lee in the u.s. at 5:30"),
        ("एक आदमी गिटार बजा रहा है।", "एक आदमी गिटार बजा रहा है"),
        ("cafe\u0301\r\n\ufb01sh", "café fish"),
        (" ... :) ", ""),
    ],
)
def test_words(raw, text):
    assert " ".join(words(raw)) == text
    assert tokenize(text) == text.split()


@settings(derandomize=True, deadline=None)
@given(st.text() | st.text("an't.-/&( 1"))
def test_words_are_lower_case_and_never_bare_punctuation(raw):
    for word in words(raw):
        assert word.split() == [word.lower()]
        assert any(map(str.isalnum, word))


@pytest.mark.parametrize(
    ("raw", "text"),
    [
        ("a man is palying a guiter", "a man is playing a guitar"),
        ("a woman is cookingrice in the kitchn", "a woman is cooking rice in the kitchen"),
        ("a girl is talking tothe camera", "a girl is talking to the camera"),
        ("a boy is playing mincraft on a tv", "a boy is playing minecraft on a tv"),
        ("a beautifull elephnat in the moutains", "a beautiful elephant in the mountains"),
    ],
)
def test_typos_are_corrected_in_a_tiny_dataset(raw, text):
    assert cleaned(raw) == text
    assert cleaned(raw, spell=False) == raw


@pytest.mark.parametrize(
    "raw",
    [
        "a colorful airplane on tv in my favorite theater",
        "a colourful aeroplane in my favourite theatre",
        "pikachu and naruto play ps4 in 3d at 1080p",
        "a youtuber is unboxing an xbox",
        "a chef is sautéing quinoa and a heron wades past",
        "they aren t here",
    ],
)
def test_right_words_are_kept(raw):
    assert cleaned(raw) == raw


def test_a_capital_marks_a_name_unless_everything_has_one():
    assert cleaned("a man is playing a Guiter") == "a man is playing a guiter"
    assert cleaned("A Man Is Playing A Guiter") == "a man is playing a guitar"


def test_neighbours_decide_between_candidates():
    assert cleaned("a girl is kalking to the camera") == "a girl is talking to the camera"
    assert cleaned("people are kalking around a house") == "people are walking around a house"


def test_a_word_that_the_clip_repeats_is_kept():
    assert cleaned("a band called guitarr") == "a band called guitar"
    others = ["guitarr plays a song", "a song by guitarr", "fans cheer for guitarr"]
    assert cleaned("a band called guitarr", *others) == "a band called guitarr"


@pytest.mark.parametrize(
    ("raw", "expected"),
    [
        ("un hombre está tocando la guitarra", False),
        ("une femme prépare un gâteau dans la cuisine", False),
        ("ein Mann spielt Gitarre auf der Bühne", False),
        ("um homem toca violão", False),
        ("una donna cucina la pasta", False),
        ("een man speelt gitaar op het podium", False),
        ("mies soittaa kitaraa lavalla", False),
        ("người đàn ông đang chơi đàn trên sân khấu", False),
        ("muž hraje na kytaru", False),
        ("мужчина играет на гитаре", False),
        ("一个男人在弹吉他", False),
        ("a tour de france rider in los angeles", True),
        ("dulce de leche is poured on crème brûlée", True),
        ("a wman palying guiter on stge", True),
        ("spongebob squarepants gameplay", True),
        ("a sign that says 出口", True),
        ("", True),
    ],
)
def test_language(raw, expected):
    assert is_english(words(raw), english()) is expected


def test_other_languages_are_flagged_and_left_alone():
    rows = [("new", "Una persona toca la guitarra en el parque.", "train"), *BACKGROUND]
    result = clean(table(rows), spell=True, overrides={})
    assert result.captions["text"][0] == "una persona toca la guitarra en el parque"
    assert result.captions["english"].tolist() == [False] + [True] * len(BACKGROUND)
    assert result.changes.empty


@pytest.mark.parametrize("spell", [True, False])
def test_overrides_win(spell):
    overrides = {"Guiter": "guiter", "man": "Palyer", "gonna": "going to", "um": ""}
    text = cleaned("um the man is gonna play a guiter", spell=spell, overrides=overrides)
    assert text == "the palyer is going to play a guiter"


@pytest.mark.parametrize("overrides", [{"...": "dots"}, {"TV": "telly", "tv": "television"}])
def test_senseless_overrides_are_refused(overrides):
    with pytest.raises(InputError, match="override"):
        cleaned("a tv", overrides=overrides)


def test_changes_are_logged_and_other_columns_pass_through():
    rows = [("new", "A boy is palying on TV.", "test"), ("new", None, "test"), *BACKGROUND[:4]]
    captions = table(rows).assign(note=1).set_axis([7] * 6)
    result = clean(captions, spell=True, overrides={"tv": "television", "boy": "boy"})
    assert result.changes.to_numpy().tolist() == [
        ["0", "new", "tv", "television"],
        ["0", "new", "palying", "playing"],
    ]
    assert result.captions["text"].tolist()[:2] == ["a boy is playing on television", ""]
    pd.testing.assert_frame_equal(result.captions[captions.columns], captions)


def test_an_empty_table_has_the_same_types():
    full = clean(table([("a", "a man is palying", "test")]), spell=True, overrides={})
    empty = clean(table([]), spell=True, overrides={})
    assert len(full.changes) == 1
    assert empty.changes.dtypes.equals(full.changes.dtypes)
    assert empty.captions[["text", "english"]].dtypes.tolist() == ["str", bool]


@pytest.mark.parametrize(("split", "word"), [("train", "guitarr"), ("test", "guitar")])
def test_only_training_captions_teach_words(split, word):
    others = [
        (clip, f"{verb} guitarr", split)
        for clip in ["mine", *"abcdefgh"]
        for verb in ("we hear", "fans love", "a song by")
    ]
    rows = [("mine", "a band called guitarr", "train"), *others, *BACKGROUND]
    result = clean(table(rows), spell=True, overrides={})
    assert result.captions["text"][0] == f"a band called {word}"


MESSY = [
    *BACKGROUND,
    *((f"clip{n}", "a wman is palying with a hors inthe feild", "train") for n in range(4)),
    ("other", "a grl and a bot cookng", "validate"),
]


@settings(derandomize=True, deadline=None, max_examples=3)
@given(st.permutations(range(len(MESSY))))
def test_row_order_changes_nothing(order):
    expected = clean(table(MESSY), spell=True, overrides={})
    shuffled = clean(table(MESSY).iloc[order], spell=True, overrides={})
    pd.testing.assert_frame_equal(shuffled.captions.sort_index(), expected.captions)
    pd.testing.assert_frame_equal(shuffled.changes, expected.changes)


def test_hash_seed_changes_nothing():
    script = (
        "import sys, pandas; from clipmill.tasks.captions.cleaning import clean;"
        "print(clean(pandas.read_csv(sys.stdin), spell=True, overrides={}).changes.to_csv())"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", script],
        input=table(MESSY).to_csv(),
        text=True,
        env=os.environ | {"PYTHONHASHSEED": "1"},
    )
    changes = clean(table(MESSY), spell=True, overrides={}).changes
    assert printed.split() == changes.to_csv().split()


def test_likely_typos_cost_less():
    costs = [typos.cost(typed, "garden") for typed in ("gadren", "garsen", "garpen", "parpen")]
    assert costs == sorted(set(costs))
