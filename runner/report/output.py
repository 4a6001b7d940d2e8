"""Writing a file where the user asked for it."""

from pathlib import Path

from fairtrial.suites.errors import InputError
from fairtrial.suites.files import write_atomically


def write_output(path: Path, content: str | bytes) -> None:
    try:
        write_atomically(path, content.encode() if isinstance(content, str) else content)
    except OSError as error:
        raise InputError(f"{path}: cannot write it: {error.strerror}") from None
