"""A volume that holds a runtime, shared by every process that uses the engine.

The engine fills a volume from the first image that mounts it, and lets others mount it half full.
So each process fills one of its own, and an empty volume with a fixed name points to a full one.
"""

import secrets
from collections.abc import Mapping
from contextlib import suppress

from docker import APIClient
from docker.errors import APIError, NotFound

from fairtrial.hashing import digest
from fairtrial.images import engine
from fairtrial.images.environment import Runtime

_POINTS_TO = "fairtrial.volume"


def runtime_volume(api: APIClient, runtime: Runtime, run_labels: Mapping[str, str]) -> str:
    pointer = f"fairtrial-ready-{digest([runtime.image, runtime.path])}"
    if found := _pointed_to(api, pointer):
        return found
    name, labels = (
        f"fairtrial-runtime-{secrets.token_hex(8)}",
        {engine.RUNTIME_LABEL: runtime.image},
    )
    api.create_volume(name, labels=labels)
    mount = {"Type": "volume", "Source": name, "Target": runtime.path}
    filler = {"Image": runtime.image, "Entrypoint": ["true"], "Labels": run_labels}
    host = {"Mounts": [mount], "NetworkMode": "none"}
    made = api.create_container_from_config(filler | {"HostConfig": host})["Id"]
    api.start(made)
    engine.remove_container(api, made)
    # If another process was first, its pointer stands.
    with suppress(APIError):
        api.create_volume(pointer, labels=labels | {_POINTS_TO: name})
    if (found := _pointed_to(api, pointer) or name) != name:
        with suppress(APIError):
            api.remove_volume(name)
    return found


def _pointed_to(api: APIClient, pointer: str) -> str | None:
    try:
        name: str = api.inspect_volume(pointer)["Labels"][_POINTS_TO]
    except NotFound:
        return None
    with suppress(NotFound):
        api.inspect_volume(name)
        return name
    with suppress(NotFound):
        api.remove_volume(pointer)
    return None
