import pytest

import clipmill
from clipmill.engine.errors import InputError
from clipmill.tasks.train.model import Card
from clipmill.tasks.train.precision import promise
from support.project import COLOURS, example_plugins


def test_an_export_has_the_calibration_and_the_counts_of_the_validation_split(fresh, tmp_path):
    for number in range(10):
        fresh.add_clip(f"v{number}", 20 + number, list(COLOURS)[number % 2], "validate")
    plugins = example_plugins(fresh.root / "plugins")
    fresh.configure(plugins | {"data.captions": None})
    fresh.run("evaluate")
    fresh.open().export(tmp_path / "export")
    card = Card.read(tmp_path / "export" / "strongest")
    assert card.calibration.temperature != 1

    stored = fresh.open().table("predictions").set_index("clip_id")
    exported = clipmill.load_model(tmp_path / "export", plugins=plugins["plugins"])
    (answer,) = exported.predict(fresh.video("v0"))
    assert answer["probability"] == pytest.approx(stored["probability"]["v0"], abs=1e-4)
    validation, promised = stored.query("split == 'validate'"), promise(card, 0.75)
    assert promised.share_answered == 1
    assert promised.threshold == pytest.approx(validation["probability"].min(), abs=1e-6)

    fresh.edit("clips", "c8", "label", "blue")
    assert "train" not in fresh.update("evaluate")
    fresh.write("clips", fresh.read("clips").assign(group=lambda clips: clips["split"]))
    assert fresh.update("evaluate")["train"] == 1
    fresh.open().export(tmp_path / "grouped")
    with pytest.raises(InputError, match="share recordings"):
        promise(Card.read(tmp_path / "grouped" / "strongest"), 0.75)
