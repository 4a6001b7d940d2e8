"""Reading a unified diff, file by file."""

import codecs
import io
import re
from dataclasses import dataclass

from unidiff import PatchSet, UnidiffParseError


@dataclass(frozen=True)
class FileChange:
    # Where the file ends up, or for a deletion where it was.
    path: str
    # None for a new file.
    old_path: str | None
    deleted: bool
    text: str


def file_changes(patch: str) -> list[FileChange]:
    """Raises ValueError if the text is not a diff."""
    sections = re.split(r"(?m)^(?=diff --git )", patch)
    return [change for section in sections for change in _changes(section)]


def touched_paths(patch: str) -> set[str]:
    changes = file_changes(patch)
    return {path for change in changes for path in (change.path, change.old_path) if path}


def applied(change: FileChange, text: str) -> str | None:
    """The file's text after the change, or None unless every hunk fits exactly where it says."""
    lines, result, position = io.StringIO(text, newline="\n").readlines(), [], 0
    for hunk in PatchSet(io.StringIO(change.text, newline="\n"))[0]:
        start = hunk.source_start - bool(hunk.source_length)
        old = "".join(line.value for line in hunk.source_lines())
        result += lines[position:start]
        position = start + hunk.source_length
        if "".join(lines[start:position]).removesuffix("\n") != old.removesuffix("\n"):
            return None
        result += [line.value for line in hunk.target_lines()]
    return "".join(result + lines[position:])


def is_utf8(patch: bytes) -> bool:
    return patch.decode(errors="replace").encode() == patch


def _changes(section: str) -> list[FileChange]:
    try:
        files = PatchSet(io.StringIO(section, newline="\n"))
    except UnidiffParseError as error:
        raise ValueError(f"not a valid diff: {error}") from None
    changes = []
    for file in files:
        old, new = _path(file.source_file), _path(file.target_file)
        changes.append(
            FileChange(
                path=new or old or "",
                old_path=old,
                deleted=new is None,
                # unidiff does not keep binary content, so git's own section is the better text.
                text=section if len(files) == 1 else str(file),
            )
        )
    return changes


def _path(name: str) -> str | None:
    name = name.removesuffix("\r")
    if name == "/dev/null":
        return None
    if name.startswith('"'):
        escaped = codecs.decode(name[1:-1].encode(), "unicode_escape")
        name = escaped.encode("latin-1").decode(errors="replace")
    return name[2:] if name[:2] in ("a/", "b/") else name
