import base64
import re
from html.parser import HTMLParser

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, f1_score

from clipmill.tasks.evaluate.scores import score_classes

HOSTILE = "<script>alert(1)</script> $\\frac$"


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_report_is_self_contained_and_shows_the_scores(finished):
    page = Page(finished.workspace / "report.html")
    assert page.links
    assert all(link.startswith("data:image/") for link in page.links)
    assert str(finished.root) not in page.text
    for value in finished.open().table("metrics").query("split == 'test'")["value"]:
        assert f"{100 * value:.1f}" in page.text


def test_users_text_stays_text_and_secrets_stay_out(built):
    built.write("clips", built.read("clips").replace({"label": {"red": HOSTILE}}))
    built.edit("captions", "c8", "caption", HOSTILE)
    built.run(overrides={"download.proxy": "http://name:hunter2@127.0.0.1:9"})
    page = Page(built.workspace / "report.html")
    assert "script" not in page.tags
    assert HOSTILE in page.text
    assert not any(b"<script" in base64.b64decode(link.split(",")[1]) for link in page.links)
    files = (path for path in built.workspace.rglob("*") if path.is_file())
    assert not any(b"hunter2" in path.read_bytes() for path in files)


def test_report_and_summary_name_what_lies_on_both_sides(built):
    built.video("c8").write_bytes(built.video("c0").read_bytes())
    (note,) = built.run().notes
    assert re.match(r"Left 1 clip out of training for being identical to .*: c0 is c8", note)
    assert note in Page(built.workspace / "report.html").text


@pytest.mark.parametrize("seed", range(5))
def test_class_scores_agree_with_scikit_learn(seed):
    truth, predicted = np.random.default_rng(seed).integers(6, size=(2, 15))
    accuracy, macro_f1 = score_classes(truth, predicted, largest_class=2)
    assert accuracy.value == pytest.approx(accuracy_score(truth, predicted))
    assert macro_f1.value == pytest.approx(f1_score(truth, predicted, average="macro"))
    assert accuracy.baseline == pytest.approx(np.mean(truth == 2))
    assert accuracy.low <= accuracy.value < accuracy.high


def test_a_few_right_answers_leave_accuracy_in_doubt():
    truth = np.arange(17) % 3
    accuracy, _ = score_classes(truth, truth, largest_class=0)
    assert (accuracy.low, accuracy.high) == pytest.approx((17 / (17 + 1.96**2), 1), abs=1e-4)
