"""A grader's downloads, kept so that it can run again with no network.

A recording is a folder: `index.json`, and each body in a file that is named for its hash. It knows
nothing of any task format. Give one to a `Gateway`, which adds to it if it `records`.
"""

import hashlib
import json
import shutil
import tempfile
import threading
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit

from fairtrial.files import write_atomically

INDEX, _SERVICES = "index.json", "services.txt"


@dataclass(frozen=True)
class Recorded:
    status: int
    headers: list[tuple[str, str]]
    # The name of the file that holds the body.
    body: str


class Recording:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        stored = json.loads((folder / INDEX).read_bytes()) if (folder / INDEX).exists() else {}
        self._replies = {key: Recorded(**fields) for key, fields in stored.items()}
        # Hosts that were sent more than requests for files. They cannot be replayed, and stay live.
        listed = folder / _SERVICES
        self.services = set(listed.read_text().split() if listed.exists() else ())
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._replies)

    @property
    def hosts(self) -> set[str | None]:
        return {urlsplit(key.split()[1]).hostname for key in self._replies}

    def find(self, key: str) -> Recorded | None:
        return self._replies.get(key)

    def add(
        self, key: str, status: int, headers: list[tuple[str, str]], body: IO[bytes]
    ) -> Recorded:
        with tempfile.NamedTemporaryFile(dir=self.folder) as file:
            shutil.copyfileobj(body, file)
            file.seek(0)
            name = hashlib.file_digest(file, "sha256").hexdigest()
            with self._lock:
                if not (self.folder / name).exists():
                    (self.folder / name).hardlink_to(file.name)
                self._replies[key] = Recorded(status, headers, name)
                return self._replies[key]

    def save(self) -> None:
        index = {key: asdict(reply) for key, reply in sorted(self._replies.items())}
        write_atomically(self.folder / INDEX, json.dumps(index).encode())
        write_atomically(self.folder / _SERVICES, "\n".join(sorted(self.services)).encode())


def request_key(method: str, url: str, headers: Mapping[str, str], body: bytes) -> str:
    """Two requests with one key get one reply. An index gives JSON or HTML, as it is asked."""
    wants_json = "json" if "json" in headers.get("accept", "") else ""
    sent = hashlib.sha256(body).hexdigest() if body else ""
    return " ".join(filter(None, [method, url, headers.get("range"), wants_json, sent]))
