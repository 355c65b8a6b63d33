"""Reading the clip lists or a captions file, whatever their kind."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePath

from clipmill.engine.errors import InputError
from clipmill.engine.wording import counted
from clipmill.tasks.ingest import layouts, videofolder
from clipmill.tasks.ingest.bad_rows import BadRows, set_aside_repeats
from clipmill.tasks.ingest.class_names import is_class_file, name_classes
from clipmill.tasks.ingest.columns import CAPTIONS, ColumnError, Schema
from clipmill.tasks.ingest.companions import beside, metadata_files
from clipmill.tasks.ingest.cvat import read_cvat
from clipmill.tasks.ingest.documents import (
    Annotations,
    Document,
    Rows,
    Xml,
    as_table,
    read_documents,
)
from clipmill.tasks.ingest.folder_list import read_folder
from clipmill.tasks.ingest.frame_rates import FrameRates
from clipmill.tasks.ingest.headerless import numbered_columns, read_lines
from clipmill.tasks.ingest.label_studio import is_label_studio, read_label_studio
from clipmill.tasks.ingest.layouts import Layout
from clipmill.tasks.ingest.mapping import Mapped, header_schema, map_columns, recognise
from clipmill.tasks.ingest.msrvtt import CATEGORIES
from clipmill.tasks.ingest.records import SPLIT_NAMES, Caption, Clip, Listing, Reading
from clipmill.tasks.ingest.rows import captions_in, read_rows
from clipmill.tasks.ingest.settings import ROLES, DataSettings
from clipmill.tasks.ingest.sheets import Sheet
from clipmill.tasks.ingest.unread_times import refuse_numbered_times

_CATEGORY_NAMES: dict[str | None, str] = {str(n): name for n, name in enumerate(CATEGORIES)}
_COCO_IMAGES = Schema({"id": "id", "file_name": "filename"}, ("id", "file_name"))
_COCO_CAPTIONS = Schema(
    {"clip_id": "imageid", "caption": "caption", "caption_id": "id"}, ("clip_id", "caption")
)
_SPLIT_WORDS = SPLIT_NAMES | {"trainlist": "train", "testlist": "test", "eval": "test"}


def read_lists(settings: DataSettings, notes: list[str]) -> list[Listing]:
    """Return a listing for each entry of `data.clips`. That of a class list is empty."""
    reader = ListReader(settings, notes)
    lists = [Listing() if p in reader.class_files else reader.read(p) for p in settings.clips]
    if not any(listing.clips for listing in lists):
        raise InputError(f"{settings.clips[0].name} names classes, not clips. Add the clip list.")
    for role, column in reader.chosen.items():
        if column and role not in reader.applied:
            raise ColumnError(
                f"data.columns.{role}: no list has a column {column!r}. "
                f"Their columns are: {', '.join(list(reader.headers)[:40]) or 'none'}."
            )
    notes += [f"Left out {counted(n, 'row')} {why}." for why, n in reader.left_out.items() if n]
    set_aside_repeats([listing for listing in lists if listing.is_published], notes)
    if not settings.videos and any(
        each.is_published and not (clip.url or clip.path) for each in lists for clip in each.clips
    ):
        notes.append("The lists give no links or files. Set data.videos to the videos' folder.")
    return lists


@dataclass
class ListReader:
    settings: DataSettings
    notes: list[str]
    applied: set[str] = field(default_factory=set)
    """The roles of `data.columns` whose column some list has."""
    headers: dict[str, None] = field(default_factory=dict)
    numbered: Counter[str] = field(default_factory=Counter)
    left_out: Counter[str] = field(default_factory=Counter)

    @cached_property
    def chosen(self) -> dict[str, str]:
        return {role: str(column) for role, column in self.settings.columns.items()}

    @cached_property
    def class_files(self) -> list[Path]:
        return list(filter(is_class_file, self.settings.clips))

    def read(self, path: Path) -> Listing:
        if path.is_dir():
            return self._read_folder(path)
        listing = self._read_file(path, path.name)
        is_videofolder = listing.readings[0].layout == layouts.VIDEOFOLDER.name
        if is_videofolder and path.parent.name.lower() in SPLIT_NAMES:
            videofolder.place(listing, path.parent.name, move_paths=False)
        return listing

    def _read_folder(self, folder: Path) -> Listing:
        found = read_folder(folder, self.notes)
        described = {}
        for file in metadata_files(folder):
            name = file.relative_to(folder).as_posix()
            if self._has_file_names(file):
                described[name.rpartition("/")[0]] = self._read_file(file, name)
            else:
                self.notes.append(f"{name} was not read, since it has no file_name column.")
        if described:
            return videofolder.combine(described, found, self.notes)
        roles = {"clip_id": "the file's path"}
        roles |= {"label": "the sub-folder"} if any(clip.label for clip in found) else {}
        roles |= {"split": "the top folder"} if any(clip.split for clip in found) else {}
        return Listing(found, readings=[Reading(folder.name, "folder", roles)])

    def _has_file_names(self, file: Path) -> bool:
        schema = header_schema(self.chosen)
        try:
            (document,) = read_documents(file, schema, [])
            sheet = document.sheet(schema, []) if isinstance(document, Rows) else document
        except InputError as error:
            raise InputError(f"In the folder {file.parent.name}: {error}") from error
        if not isinstance(sheet, Sheet):
            return False
        if column := self.chosen.get("path"):
            return sheet.find(column) is not None
        return recognise(sheet).name == layouts.VIDEOFOLDER.name

    def _read_file(self, path: Path, name: str) -> Listing:
        whole = Listing()
        for document in read_documents(path, header_schema(self.chosen), self.notes, name):
            listing = self._read_document(document, path)
            whole.clips += listing.clips
            whole.captions += listing.captions
            whole.readings += listing.readings
            whole.is_published |= listing.is_published
        if not whole.clips:
            raise InputError(f"{name} lists no clips.")
        return whole

    def _read_document(self, document: Document, path: Path) -> Listing:
        if isinstance(document, Annotations) and "images" in document.parts:
            return _read_coco(document, self.notes)
        bad_rows = BadRows()
        sheet, layout = self._find_layout(document, bad_rows)
        if not sheet.header:
            return Listing()
        mapped = map_columns(sheet, layout, self.chosen, bad_rows)
        self.left_out.update(mapped.left_out)
        self.applied.update(mapped.chosen)
        self.headers |= dict.fromkeys(filter(None, sheet.header))
        has_answers = mapped.table.columns.keys() & {"label", "labels", "caption"}
        if (
            mapped.unused
            and not (layout.is_published and has_answers)
            and layout is not layouts.MSRVTT
        ):
            self.notes.append(f"{sheet.name}: columns not used: {', '.join(mapped.unused[:12])}.")
        rates = FrameRates(self.settings.fps, self.settings.videos or path.parent)
        listing, roles = read_rows(mapped, rates.of, self.numbered, self.notes)
        if isinstance(document, Annotations):
            for clip in listing.clips:
                clip.label = _CATEGORY_NAMES.get(clip.label, clip.label)
            listing.captions = _captions(document, self.notes)
            roles |= {"caption": "sentences"} if listing.captions else {}
        roles |= self._name_classes(listing.clips, mapped, path, roles)
        if layout.is_published and "split" not in roles and (split := _split_in(sheet.name)):
            for clip in listing.clips:
                clip.split = split
            roles["split"] = f"the list's name ({split})"
        listing.is_published = layout.is_published
        listing.readings = [
            Reading(sheet.name, layout.name, {r: roles[r] for r in ROLES if r in roles})
        ]
        return listing

    def _find_layout(self, document: Document, bad_rows: BadRows) -> tuple[Sheet, Layout]:
        schema = header_schema(self.chosen)
        match document:
            case Annotations():
                return document.sheet("videos"), layouts.MSRVTT
            case Xml(name, root):
                return read_cvat(name, root, self.notes), layouts.CVAT
            case Rows(name, content):
                if any(isinstance(column, int) for column in self.settings.columns.values()):
                    return numbered_columns(name, content), layouts.TABLE
                if not document.has_header(schema) and (
                    read := read_lines(name, content, bad_rows)
                ):
                    if "start" not in self.chosen:
                        refuse_numbered_times(read[0])
                    return read
                document = document.sheet(schema, self.notes)
        if document.numbers and is_label_studio(document):
            return read_label_studio(document, self.settings.fps, self.notes), layouts.LABEL_STUDIO
        return document, recognise(document)

    def _name_classes(
        self, clips: list[Clip], mapped: Mapped, path: Path, roles: dict[str, str]
    ) -> dict[str, str]:
        """Name the clips' class codes, and return the label's role with the names' source."""
        role = "labels" if "labels" in roles else "label"
        if role not in roles or (mapped.layout.is_published and not mapped.layout.class_files):
            return {}
        patterns = [name.format(label=roles[role]) for name in mapped.layout.class_files]
        # EPIC-KITCHENS numbers both its verbs and its nouns, and has a class list for each.
        by_column = any("{label}" in name for name in mapped.layout.class_files)
        named = [f for f in self.class_files if not by_column or any(map(f.match, patterns))]
        files = named or list(filter(is_class_file, beside(path, patterns)))
        source = files and name_classes(clips, files, mapped.table.sheet.name, self.notes)
        return {role: f"{roles[role]}, named by {source}"} if source else {}


def _split_in(name: str) -> str | None:
    """Return the split that a file's name gives, unless it has two, as `train_val` does."""
    words = re.findall("[a-z]+", PurePath(name).name.lower())
    splits = {_SPLIT_WORDS[word] for word in words if word in _SPLIT_WORDS}
    return splits.pop() if len(splits) == 1 else None


def _read_coco(document: Annotations, notes: list[str]) -> Listing:
    rows = document.table("images", _COCO_IMAGES).rows
    files = [(row.required("id"), row.required("file_name"), row.where) for row in rows]
    roles = {"clip_id": "images.id", "path": "images.file_name", "caption": "annotations.caption"}
    clips = [Clip(id_, name, where, file_name=name) for id_, name, where in files]
    return Listing(clips, _captions(document, notes), [Reading(document.name, "COCO", roles)])


def read_captions(path: Path, notes: list[str]) -> list[Caption]:
    documents = read_documents(path, CAPTIONS, notes)
    captions = [caption for document in documents for caption in _captions(document, notes)]
    if not captions:
        raise InputError(f"{path.name} holds no captions.")
    return captions


def _captions(document: Document, notes: list[str]) -> list[Caption]:
    if isinstance(document, Xml):
        return []
    if not isinstance(document, Annotations):
        return captions_in(as_table(document, CAPTIONS, notes), notes)
    if "images" in document.parts:
        return captions_in(document.table("annotations", _COCO_CAPTIONS), notes)
    return captions_in(document.table("sentences", CAPTIONS), notes)
