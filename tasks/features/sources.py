"""What each of a workspace's backbones is, and where its weights come from."""

import difflib
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from clipmill.engine.errors import InputError
from clipmill.engine.hub import HubFile, find_file
from clipmill.engine.section import Unkeyed
from clipmill.engine.stage import import_lock
from clipmill.models.backbones.catalogue import BackboneSpec
from clipmill.storage.atomic import read_json, write_json
from clipmill.storage.fingerprints import digest
from clipmill.storage.store import Store
from clipmill.tasks.features.settings import FeatureSettings

if TYPE_CHECKING:
    from timm.models import PretrainedCfg

SETTING = "features.weights"
TIMM_FILES = ("model.safetensors", "open_clip_model.safetensors", "pytorch_model.bin")


@dataclass(frozen=True)
class Source:
    """A backbone as an export records it. It names no code."""

    name: str
    precision: str
    size: int | None
    weights: Path | HubFile | None  # None until `pin` has found a timm name's

    def file(self) -> Path:
        assert self.weights is not None
        return self.weights if isinstance(self.weights, Path) else self.weights.fetch()


@dataclass(frozen=True)
class Extraction:
    """All that one backbone's features depend on, besides the frames."""

    section: ClassVar[str] = "features"
    backbone: str
    weights: Path | HubFile | None
    precision: str
    size: int | None
    plugin: str | None  # a hash of the source of the plug-in that has added it
    spec: Unkeyed[BackboneSpec]
    batch_size: Unkeyed[int]

    @property
    def source(self) -> Source:
        return Source(self.backbone, self.precision, self.size, self.weights)


def extractions(settings: FeatureSettings, store: Store) -> dict[str, Extraction]:
    """This loads no timm and asks no hub, so that planning stays quick."""
    found = {}
    for number, name in enumerate(settings.backbone):
        spec, registered = settings.spec(name), settings.registered.get(name)
        local = number < len(settings.weights)
        found[name] = Extraction(
            backbone=name,
            weights=settings.weights[number] if local else _hub_file(name, spec, store),
            precision=settings.precision,
            size=None if registered else settings.size,
            plugin=registered.plugin.digest if registered else None,
            spec=spec,
            batch_size=settings.batch_size,
        )
    return found


def _hub_file(name: str, spec: BackboneSpec, store: Store) -> HubFile | None:
    if spec.hub:
        return HubFile(*spec.hub, SETTING, spec.revision)
    if pinned := read_json(_pin_file(name, store)):
        repository, file, sha256, *revision = pinned  # A workspace's pin may name no commit.
        return HubFile(repository, file, sha256, SETTING, *revision)
    return None


def pin(extraction: Extraction, store: Store) -> None:
    """Record which file a timm name stands for in this workspace from now on.

    Features are keyed on that file's checksum, so those of two files are never mixed.
    """
    if extraction.weights is not None:
        return
    name = extraction.backbone
    config = None if extraction.plugin else timm_config(name)
    if config is None or not config.hf_hub_id:
        raise InputError(f"{name} has no weights to download. Name a file in {SETTING}.")
    names = list(dict.fromkeys(filter(None, (*TIMM_FILES, config.hf_hub_filename))))
    file = find_file(config.hf_hub_id, names, SETTING)
    pinned = file.repository, file.name, file.sha256, file.revision
    write_json(_pin_file(name, store), pinned)


def _pin_file(name: str, store: Store) -> Path:
    return store.root / "backbones" / f"{digest(name)}.json"


def timm_config(name: str, others: Collection[str] = ()) -> PretrainedCfg | None:
    """Refuse a name that timm does not know, and suggest one of timm's or of the others."""
    with import_lock:
        import timm

    try:
        if timm.is_model(name):
            return timm.models.get_pretrained_cfg(name)
    except RuntimeError:  # the architecture is known, and the tag after its dot is not
        pass
    near = difflib.get_close_matches(name, [*others, *timm.list_pretrained()], n=1, cutoff=0.4)
    hint = f" Did you mean {near[0]}?" if near else ""
    raise InputError(f"features.backbone: timm has no model {name!r}.{hint}")
