"""What each of a workspace's backbones is, and where its weights come from."""

import difflib
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from clipmill.engine.errors import InputError
from clipmill.engine.hub import HubFile, find_file
from clipmill.models.backbones.catalogue import BACKBONES
from clipmill.storage.atomic import read_json, write_json
from clipmill.storage.fingerprints import digest
from clipmill.storage.store import Store

if TYPE_CHECKING:
    from timm.models import PretrainedCfg

    from clipmill.tasks.features.settings import FeatureSettings

SETTING = "features.weights"
TIMM_FILES = ("model.safetensors", "open_clip_model.safetensors", "pytorch_model.bin")


@dataclass(frozen=True)
class Source:
    name: str
    precision: str
    size: int | None
    weights: Path | HubFile | None  # None until `pin` has found a timm name's

    def file(self) -> Path:
        assert self.weights is not None
        return self.weights if isinstance(self.weights, Path) else self.weights.fetch()


def sources(settings: FeatureSettings, store: Store) -> list[Source]:
    """This loads no timm and asks no hub, so that planning stays quick."""
    found = []
    for number, name in enumerate(settings.backbone):
        local = number < len(settings.weights)
        weights = settings.weights[number] if local else _hub_file(name, store)
        size = None if name in BACKBONES else settings.size
        found.append(Source(name, settings.precision, size, weights))
    return found


def _hub_file(name: str, store: Store) -> HubFile | None:
    if own := BACKBONES.get(name):
        return HubFile(*own.hub, SETTING, own.revision) if own.hub else None
    if pinned := read_json(_pin_file(name, store)):
        repository, file, sha256, *revision = pinned  # A workspace's pin may name no commit.
        return HubFile(repository, file, sha256, SETTING, *revision)
    return None


def pin(source: Source, store: Store) -> None:
    """Check a backbone's name, and record which file it stands for in this workspace from now on.

    Features are keyed on that file's checksum, so those of two files are never mixed.
    """
    config = timm_config(source.name)
    if source.weights is not None:
        return
    if config is None or not config.hf_hub_id:
        raise InputError(f"{source.name} has no weights to download. Name a file in {SETTING}.")
    names = list(dict.fromkeys(filter(None, (*TIMM_FILES, config.hf_hub_filename))))
    file = find_file(config.hf_hub_id, names, SETTING)
    pinned = file.repository, file.name, file.sha256, file.revision
    write_json(_pin_file(source.name, store), pinned)


def _pin_file(name: str, store: Store) -> Path:
    return store.root / "backbones" / f"{digest(name)}.json"


def timm_config(name: str) -> PretrainedCfg | None:
    """Refuse a name that neither clipmill nor timm knows."""
    if name in BACKBONES:
        return None
    import timm

    try:
        if timm.is_model(name):
            return timm.models.get_pretrained_cfg(name)
    except RuntimeError:  # the architecture is known, and the tag after its dot is not
        pass
    near = difflib.get_close_matches(name, [*BACKBONES, *timm.list_pretrained()], n=1, cutoff=0.4)
    hint = f" Did you mean {near[0]}?" if near else ""
    raise InputError(f"features.backbone: timm has no model {name!r}.{hint}")
