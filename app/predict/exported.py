"""A predictor as a folder that needs no workspace."""

import json
import shutil
import tempfile
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from pydantic import ValidationError
from safetensors import SafetensorError

from clipmill.engine.errors import InputError
from clipmill.engine.progress import log
from clipmill.engine.registry import Registry
from clipmill.models.backbones.catalogue import BackboneSpec
from clipmill.models.catalogue import ModelSpec
from clipmill.predict import checksums
from clipmill.predict.checksums import CHECKSUMS_FILE, SETTINGS_FILE
from clipmill.predict.predictor import Predictor, Setup
from clipmill.storage.atomic import commit
from clipmill.storage.upkeep import damage
from clipmill.tasks.features.sources import Source
from clipmill.tasks.predict.choice import choose
from clipmill.tasks.train.output import CARD_FILE, WEIGHTS_FILE

FORMAT = 2


def export(predictor: Predictor, target: Path) -> None:
    """Write a new folder. A backbone goes into it only if its weights are the user's own file."""
    if target.is_file() or (target.is_dir() and any(target.iterdir())):
        raise InputError(f"{target} exists already. Choose a new folder, or delete that one.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=target.parent) as scratch:
        folder = Path(scratch, "export")
        for name, trained in predictor.folders.items():
            (folder / name).mkdir(parents=True)
            for file in WEIGHTS_FILE, CARD_FILE:
                shutil.copyfile(trained / file, folder / name / file)

        def carried(number: int, source: Source) -> Source:
            if not isinstance(source.weights, Path):
                return source
            copy = Path(f"backbone-{number}{source.weights.suffix}")
            shutil.copyfile(source.weights, folder / copy)
            return replace(source, weights=copy)

        backbones = [carried(*item) for item in enumerate(predictor.setup.backbones, 1)]
        setup = predictor.setup.model_copy(update={"backbones": backbones})
        settings = {"format": FORMAT, **setup.model_dump(mode="json")}
        (folder / SETTINGS_FILE).write_text(json.dumps(settings, indent=2) + "\n")
        checksums.write(folder)
        commit(folder, target)


def load(
    folder: Path, registry: Registry, names: Sequence[str] = (), device: str = "auto"
) -> Predictor:
    if not folder.is_dir():
        raise InputError(f"There is no folder {folder}.")
    try:
        settings = json.loads((folder / SETTINGS_FILE).read_bytes())
        if settings["format"] > FORMAT:
            raise InputError(f"{folder} is from a later clipmill. Upgrade clipmill to load it.")
        for path, problem in damage(checksums.expected(folder).items()):
            raise InputError(f"{path} is {problem}. Copy the folder or export the model again.")
        setup = Setup.model_validate(settings)
        held = list(dict.fromkeys(filter(None, (setup.classifier, setup.captioner))))
        _check_plugins(folder, setup, registry)
        known = registry.all(ModelSpec)
        if unknown := [name for name in held if name not in known]:
            raise InputError(f"{folder} needs a clipmill that has the model {unknown[0]!r}.")
        if names:
            setup.classifier, setup.captioner = choose({n: known[n].spec for n in held}, names, {})
        setup.backbones = [
            replace(s, weights=folder / s.weights) if isinstance(s.weights, Path) else s
            for s in setup.backbones
        ]
        folders = {name: folder / name for name in names or held}
        files = [folder / SETTINGS_FILE, folder / CHECKSUMS_FILE, *checksums.expected(folder)]
        return Predictor(setup, folders, registry, device, own_files=files)
    except (
        OSError,
        KeyError,
        TypeError,
        json.JSONDecodeError,
        ValidationError,
        SafetensorError,
    ) as e:
        raise InputError(
            f"{folder} is neither a workspace nor a whole folder from `clipmill export` "
            f"({getattr(e, 'filename', None) or 'a file'} is missing or damaged)."
        ) from e


def _check_plugins(folder: Path, setup: Setup, registry: Registry) -> None:
    for name, used in setup.plugins.items():
        found = registry.all(ModelSpec).get(name) or registry.all(BackboneSpec).get(name)
        if found is None:
            raise InputError(
                f"{folder} needs {name!r} from the plug-in {used.name!r}. Install that, or if you "
                "trust it, name it with --set plugins=FILE or load_model(plugins=[FILE])."
            )
        if found.plugin.digest != used.digest:
            log.warning("The plug-in %s has changed since this export.", found.plugin.name)
