"""Taking labels, groups and splits from the clips' paths, with `data.pattern`."""

import re

from clipmill.engine.errors import InputError
from clipmill.engine.wording import counted, some
from clipmill.tasks.ingest.records import Clip
from clipmill.tasks.ingest.settings import PATTERN_GROUPS


def apply_pattern(clips: list[Clip], pattern: str, notes: list[str]) -> None:
    """What the pattern captures replaces what the list says."""
    expression = re.compile(pattern)
    unmatched = []
    for clip in clips:
        path = clip.path or clip.file_name or clip.url or clip.clip_id
        match = expression.search(path)
        found = match.groupdict() if match else {}
        if not any(found.get(name) for name in PATTERN_GROUPS):
            unmatched.append(path)
        if label := found.get("label"):
            clip.label, clip.labels = (label, None) if clip.labels is None else (None, (label,))
            if not clip.grouped and path.endswith(f"/{clip.source}"):
                clip.source = path  # Its first folder is not the label, so it may be a recording.
        if group := found.get("group"):
            clip.source, clip.grouped = group, True
        clip.split = found.get("split") or clip.split
    if len(unmatched) == len(clips):
        raise InputError(
            f"data.pattern, {pattern}, matches no clip. It is searched for in paths such as: "
            f"{some(unmatched)}."
        )
    if unmatched:
        notes.append(
            f"data.pattern does not match {counted(len(unmatched), 'clip')}, for which the list "
            f"decides: {some(unmatched)}."
        )
    if unused := sorted(expression.groupindex.keys() - set(PATTERN_GROUPS)):
        notes.append(
            f"data.pattern: groups not used: {', '.join(unused)}. "
            f"It can give {', '.join(PATTERN_GROUPS)}."
        )
