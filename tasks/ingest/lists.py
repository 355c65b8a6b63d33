"""Reading a clip list or a captions file, whatever its kind."""

from pathlib import Path

from clipmill.engine.errors import InputError
from clipmill.tasks.ingest.columns import CAPTIONS, CLIPS, Layout
from clipmill.tasks.ingest.documents import Annotations, read_documents
from clipmill.tasks.ingest.folder_list import read_folder
from clipmill.tasks.ingest.msrvtt import CATEGORIES
from clipmill.tasks.ingest.records import Caption, Clip, Listing
from clipmill.tasks.ingest.rows import captions_in, clips_in
from clipmill.tasks.ingest.tables import Table

_CATEGORY_NAMES: dict[str | None, str] = {str(n): name for n, name in enumerate(CATEGORIES)}
_COCO_IMAGES = Layout({"id": "id", "file_name": "filename"}, ("id", "file_name"))
_COCO_CAPTIONS = Layout(
    {"clip_id": "imageid", "caption": "caption", "caption_id": "id"}, ("clip_id", "caption")
)


def read_list(path: Path, notes: list[str]) -> Listing:
    if path.is_dir():
        return Listing(read_folder(path, notes))
    listing = Listing()
    for document in read_documents(path, CLIPS, notes):
        listing.clips += _clips(document, notes)
        listing.captions += _captions(document, notes)
    if not listing.clips:
        raise InputError(f"{path.name} lists no clips.")
    return listing


def read_captions(path: Path, notes: list[str]) -> list[Caption]:
    documents = read_documents(path, CAPTIONS, notes)
    captions = [caption for document in documents for caption in _captions(document, notes)]
    if not captions:
        raise InputError(f"{path.name} holds no captions.")
    return captions


def _clips(document: Table | Annotations, notes: list[str]) -> list[Clip]:
    if isinstance(document, Table):
        if document.unused:
            notes.append(f"{document.name}: columns not used: {', '.join(document.unused[:12])}.")
        return clips_in(document)
    if "images" in document.parts:
        rows = document.table("images", _COCO_IMAGES).rows
        files = [(row.required("id"), row.required("file_name"), row.where) for row in rows]
        return [Clip(id_, name, where, file_name=name) for id_, name, where in files]
    clips = clips_in(document.table("videos", CLIPS))
    for clip in clips:
        clip.label = _CATEGORY_NAMES.get(clip.label, clip.label)
    return clips


def _captions(document: Table | Annotations, notes: list[str]) -> list[Caption]:
    if isinstance(document, Table):
        return captions_in(document, notes)
    if "images" in document.parts:
        return captions_in(document.table("annotations", _COCO_CAPTIONS), notes)
    return captions_in(document.table("sentences", CAPTIONS), notes)
