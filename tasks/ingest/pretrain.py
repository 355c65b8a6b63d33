"""Pre-training images, as one-frame clips with ids of their own."""

from dataclasses import replace

from clipmill.engine.errors import InputError
from clipmill.engine.wording import counted
from clipmill.tasks.ingest.captions import attach
from clipmill.tasks.ingest.lists import ListReader
from clipmill.tasks.ingest.locate import find_cut_clips
from clipmill.tasks.ingest.names import Names
from clipmill.tasks.ingest.records import Clip, Listing
from clipmill.tasks.ingest.settings import DataSettings, Pretrain
from clipmill.tasks.ingest.splits import pretrain_split

PREFIX = "pretrain/"


def read_pretrain(settings: Pretrain, notes: list[str]) -> Listing:
    """The images that are both present and captioned."""
    name = settings.captions.name
    listing = ListReader(DataSettings(clips=[settings.captions]), notes).read(settings.captions)
    captions = attach(listing.captions, Names(clip.clip_id for clip in listing.clips), notes)
    captioned = {caption.clip_id for caption in captions}
    find_cut_clips(listing.clips, settings.images, "pretrain")
    usable = [clip for clip in listing.clips if clip.root and clip.clip_id in captioned]
    if not usable:
        raise InputError(f"data.pretrain: {settings.images} holds no image that {name} captions.")
    if absent := len(listing.clips) - len(usable):
        notes.append(f"Left out {counted(absent, 'image')} of {name} with no file or no caption.")
    kept = {clip.clip_id for clip in usable}
    return Listing(
        [
            Clip(
                PREFIX + clip.clip_id,
                PREFIX + clip.source,
                clip.where,
                split=pretrain_split(clip.source),
                root=clip.root,
                path=clip.path,
                pretrain=True,
            )
            for clip in usable
        ],
        # Their own ids would clash with those of the clips' captions.
        [
            replace(caption, clip_id=PREFIX + caption.clip_id, caption_id=None)
            for caption in captions
            if caption.clip_id in kept
        ],
    )
