"""Which space a workspace is searched in."""

import torch

from clipmill.engine.progress import log
from clipmill.engine.published import Published
from clipmill.engine.request import Request
from clipmill.models.catalogue import ModelSpec
from clipmill.models.retrieval import Retrieval
from clipmill.search.collection import Collection
from clipmill.search.space import ClipSpace, PictureSpace, Space, TrainedSpace
from clipmill.tasks.features.text import load_text_encoder
from clipmill.tasks.train.model import Model, random_state_lock
from clipmill.tasks.train.output import WEIGHTS_FILE


def choose_space(request: Request, collection: Collection) -> Space:
    """Take a trained retrieval model's, or else CLIP's own, or else the backbone's."""
    if not collection.has_text_encoder:
        return PictureSpace(next(collection.features.read([collection.clip_ids[0]])).shape[-1])
    encoder, known = (
        load_text_encoder(collection.extraction.source),
        request.registry.all(ModelSpec),
    )
    record = request.views("train").record("train")
    for name in record["state"]["keys"] if record else ():
        if name not in known or not known[name].spec.retrieves:
            continue
        bundle = Published(request).checked_bundle("train", name)
        with random_state_lock:
            model = Model.load(bundle.folder, known[name].spec, torch.device("cpu"))
        if collection.described.items() <= model.card.inputs.items():
            (network,) = model.network.eval()
            assert isinstance(network, Retrieval)
            return TrainedSpace(encoder, network, bundle.digests[WEIGHTS_FILE])
        log.warning("The %s model learned from other features, so this search does without.", name)
    return ClipSpace(encoder)
