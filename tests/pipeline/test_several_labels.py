import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.metrics import average_precision_score, f1_score

import clipmill
from clipmill.cli.predicting import predict
from clipmill.engine.request import Request
from clipmill.flows.sweep_results import save_scores
from clipmill.models.catalogue import MODELS
from clipmill.models.classifiers import Lstm
from clipmill.models.layers import Part
from clipmill.models.network import Classifier, Shape
from clipmill.tasks.audit.accepting import accept
from clipmill.tasks.audit.label_sets import wrong_label_sets
from clipmill.tasks.audit.vectors import unit
from clipmill.tasks.predict.choice import choose
from support.project import Project, example_plugins

# Even clips are red and odd ones blue. c6 and c7 validate, and c8, c9 and `bare` are test clips.
LABELS = {f"c{n}": "blue;cold;box" if n % 2 else "red;box" for n in range(10)}
LABELS |= {"c0": "red;box;rare", "c9": "blue;cold;box;unseen", "bare": "", "other": "grey"}
CLASSES = ["blue", "box", "cold", "grey", "rare", "red"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    project = Project.create(tmp_path_factory.mktemp("several"))
    project.add_clip("bare", 20, split="test")
    project.add_clip("other", 21)
    clips = project.read("clips").drop(columns="label")
    project.write("clips", clips.assign(labels=clips["clip_id"].map(LABELS)))
    models = {"train.models": ["strongest", "kernel"]}
    project.configure(example_plugins(project.root / "plugins") | models)
    project.run()
    return project


@pytest.fixture
def project(trained, tmp_path):
    return trained.copy(tmp_path / "copy")


def test_stored_scores_follow_from_the_stored_predictions(trained):
    workspace = trained.open()
    metrics = workspace.table("metrics").query("split == 'test'").set_index(["model", "metric"])
    assert set(metrics["scored"]) == set(metrics["listed"]) == {2}
    for model, rows in workspace.table("predictions").query("split == 'test'").groupby("model"):
        truth, chosen = (
            np.array([np.isin(CLASSES, labels) for labels in rows[column]])
            for column in ("true_labels", "labels")
        )
        assert [list(labels) for labels in rows["true_labels"]] == [["box", "red"], CLASSES[:3]]
        probabilities, present = np.stack(rows["probabilities"]), truth.any(0)
        expected = average_precision_score(truth[:, present], probabilities[:, present])
        assert metrics["value"][model, "map"] == expected == 1
        assert metrics["value"][model, "micro_f1"] == f1_score(truth, chosen, average="micro")
    report = (trained.workspace / "report.html").read_text()
    assert all(title in report for title in ("mAP", "Micro F1", "Macro F1", "Threshold"))
    assert ">nan" not in report


def test_predict_gives_every_label_from_a_workspace_and_its_export(trained, tmp_path, capsys):
    (answer,) = trained.open().predict(trained.video("c9"))
    assert sorted(answer["labels"]) == ["blue", "box", "cold"]
    assert answer["label"] == answer["labels"][0]
    assert answer["probability"] == max(answer["label_probabilities"])
    trained.open().export(tmp_path)
    plugins = list((trained.root / "plugins").glob("*.py"))
    assert clipmill.load_model(tmp_path, plugins=plugins).predict(trained.video("c9")) == [answer]
    predict(trained.workspace, [str(trained.video("c9"))])
    printed = capsys.readouterr().out
    assert all(f"{label} (" in printed for label in answer["labels"])


def test_every_built_in_classifier_takes_several_labels(built):
    clips = built.read("clips").drop(columns="label")
    built.write("clips", clips.assign(labels=clips["clip_id"].map(LABELS | {"c2": "", "c7": ""})))
    classifiers = [name for name, spec in MODELS.items() if spec.classifies]
    built.configure({"train.models": classifiers, "train.epochs": 1, "evaluate.samples": 0})
    built.run("evaluate")
    rows = built.open().table("predictions").query("task == 'class' and clip_id == 'c8'")
    assert sorted(rows["model"]) == sorted(classifiers)
    for row in rows.itertuples():
        assert "box" in row.labels
        assert row.probabilities.sum() > 1.5
    (answer,) = built.open().predict(built.video("c8"), models=["multitask"])
    assert answer["labels"] == list(rows.set_index("model")["labels"]["multitask"])
    assert answer["caption"] is not None


def test_a_plug_in_that_solves_for_one_class_gets_a_row_for_each_label():
    class Solver(Classifier):
        encode = None

        def solve(self, batches):
            self.rows = [[part.tolist() for part in batch] for batch in batches]

    network = Solver(Shape(1, (1,), 1, 0, classes=3, multi_label=True))
    flags = torch.tensor([[1, 0, 1], [0, 0, 0], [0, 1, 0]]).bool()
    network.solve_labels([(torch.tensor([7, 8, 9]), flags, torch.tensor([1, 2, 3]))])
    assert network.rows == [[[7, 7, 9], [0, 2, 1], [1, 1, 3]]]


def test_lstm_starts_at_the_priors_and_moves_from_them_at_its_own_learning_rate():
    torch.manual_seed(0)
    network = Lstm(Shape(1, (16,), 128, 0, classes=50, parts=[Part(16, False)], multi_label=True))
    network.prior_logits.fill_(-3)
    frames, flags = torch.randn(8, 1, 16), (torch.rand(8, 1, 50) < 0.05).float()
    assert (network.label_logits(network.encode(frames)) == -3).all()
    optimiser = torch.optim.AdamW(network.parameters(), MODELS["lstm"].defaults["learning_rate"])
    for _ in range(30):
        optimiser.zero_grad()
        logits = network.label_logits(network.encode(frames))
        torch.nn.functional.binary_cross_entropy_with_logits(logits, flags).backward()
        optimiser.step()
    assert torch.equal(logits > 0, flags > 0)


def test_thresholds_follow_validation_labels_and_never_test_labels(project):
    def thresholds():
        return list(project.open().table("class_metrics")["threshold"])

    before = thresholds()
    project.edit("clips", "c8", "labels", "grey;cold")
    assert "train" not in project.update("evaluate")
    assert thresholds() == before
    project.edit("clips", "c6", "labels", "grey;cold;rare")
    project.update("evaluate")
    assert thresholds() != before


def test_without_validation_clips_the_threshold_is_a_half(project):
    for clip_id in "c6", "c7":
        project.edit("clips", clip_id, "labels", "")
    project.run()
    assert set(project.open().table("class_metrics")["threshold"]) == {0.5}


@pytest.mark.parametrize("method", ["weights", "undersample", "oversample"])
def test_balancing_favours_clips_with_rare_labels(project, method):
    overrides = {"balance.method": method}
    project.run("evaluate", overrides=overrides)
    rows, classes = (project.open(overrides).table(name) for name in ("balance", "classes"))
    assert (rows.groupby("clip_id")[["weight", "copies"]].nunique() == 1).all(axis=None)
    assert (rows.query("split != 'train'")[["weight", "copies"]] == 1).all(axis=None)
    sizes = classes.set_index("label").loc[CLASSES]
    assert sizes["balanced"].min() > 0
    gain = sizes["balanced"] / sizes["train"]
    assert gain["rare"] > gain["box"]


def test_clips_of_dropped_classes_are_negative_examples(project):
    overrides = {"balance.classes": ["cold"]}
    project.run(overrides=overrides)
    rows = project.open(overrides).table("predictions").query("split == 'test'")
    rows = rows.sort_values("clip_id")
    assert [list(labels) for labels in rows["true_labels"]] == [[], [], ["cold"], ["cold"]]
    assert [list(labels) for labels in rows["labels"]] == [[], [], ["cold"], ["cold"]]


def test_hundreds_of_classes_may_be_missing_from_any_split(project):
    random, clips = np.random.default_rng(0), project.read("clips")
    names = np.array([f"sound {number}, loud" for number in range(527)])
    flags = random.random((len(clips), len(names))) < 0.15
    project.write("clips", clips.assign(labels=[";".join(names[row]) for row in flags]))
    notes = project.run().notes
    assert any(note.startswith("Classes with no test clip") for note in notes)
    each = project.open().table("class_metrics").query("split == 'test' and model == 'kernel'")
    learned = flags[clips["split"] == "train"].any(0)
    tested = flags[clips["split"] == "test"].any(0)
    assert set(each["label"]) == set(names[learned])
    assert set(each.dropna()["label"]) == set(names[learned & tested])
    metrics = project.open().table("metrics").set_index(["model", "split", "metric"])
    assert metrics.filter(regex="^(?!new_scene_)").notna().all(axis=None)
    mean = each["average_precision"].mean()
    assert metrics["value"]["kernel", "test", "map"] == pytest.approx(mean)
    assert ">nan" not in (project.workspace / "report.html").read_text()


def test_the_classifier_with_the_best_map_is_chosen():
    trained = {name: MODELS[name] for name in ("vote", "lstm")}
    scores = {("vote", "map"): 0.2, ("lstm", "map"): 0.3, ("vote", "micro_f1"): 0.9}
    assert choose(trained, [], scores) == ("lstm", None)


def test_a_dataset_has_a_flag_for_each_class(trained):
    dataset = trained.open().dataset("test")
    batch = next(iter(torch.utils.data.DataLoader(dataset, 3)))
    names = [list(np.array(dataset.classes)[row == 1]) for row in batch["labels"].numpy()]
    assert names == [[], ["box", "red"], ["blue", "box", "cold", "unseen"]]


def test_a_sweep_charts_map(project):
    _, (_, chart) = save_scores(["train.seed"], {("0",): Request(project.workspace, ["evaluate"])})
    assert "mAP" in chart.read_text()


def test_copies_conflict_unless_all_their_labels_agree(project):
    project.video("c2").write_bytes(project.video("c0").read_bytes())
    project.video("c3").write_bytes(project.video("c1").read_bytes())
    project.edit("clips", "c3", "labels", "box;cold;blue")
    project.run("audit")
    copies = project.open().table("audit").set_index("clip_id").query("reason.str.contains('same')")
    assert "conflict: c0 is box + rare + red, c2 is box + red" in copies["reason"]["c2"]
    assert copies["action"].dropna().to_dict() == {"c3": "drop"}


def test_an_accepted_row_sets_all_of_a_clips_labels(project):
    (project.data / "fixes.csv").write_text("action,target,value\nlabel,c0,red;box\n")
    assert accept(project.workspace, project.data / "fixes.csv").added == 1
    project.run("ingest")
    assert list(project.open().table("clips").set_index("clip_id")["labels"]["c0"]) == [
        "red",
        "box",
    ]


def test_the_audit_finds_missing_and_wrong_labels_of_classes_that_it_can_see():
    random, names = np.random.default_rng(0), np.array(["a", "b", "c", "unseen"])
    flags = random.random((400, 4)) < [0.5, 0.5, 0.2, 0.05]
    flags[:3] = [1, 1, 0, 0]
    inputs = unit(np.hstack([flags[:, :3] - 0.5, 0.1 * random.normal(size=(400, 8))]))
    labels = pd.Series({f"c{n}": list(names[row]) for n, row in enumerate(flags)})
    labels["c0"], labels["c1"], labels["c2"] = ["a"], ["a", "b", "c"], ["b"]
    found = wrong_label_sets(labels, inputs, settled={"c2"})
    assert [(f.action, f.target, f.value) for f in found] == [
        ("label", "c0", "a;b"),
        ("label", "c1", "a;b"),
    ]
