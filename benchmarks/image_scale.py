"""Runs many tasks, each with an image of its own, under a pull limit and a small `--max-disk`.

    python benchmarks/image_scale.py [--tasks 300]

The registry is on loopback, and refuses pulls past a quota in each window. The disk holds a tenth
of the images, and each removal takes 5 s. It exits 1 if a task is excluded, or if an image is
pulled more than 1.05 times on average. It removes only the images that it made.
"""

import argparse
import hashlib
import io
import json
import os
import sys
import tarfile
import tempfile
import threading
import time
from collections import Counter
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "support"))

from projects import base_image, write_task

import fairtrial
from fairtrial.images import engine
from fairtrial.images.docker_layers import DockerLayers
from fairtrial.images.layers import add_file

IMAGE_BYTES, REMOVAL_SECONDS, WINDOW_SECONDS = 2**20, 5, 45
MANIFEST = "application/vnd.docker.distribution.manifest.v2+json"


class Registry(ThreadingHTTPServer):
    """Every image is the base image with one small layer of its own."""

    def __init__(self, quota):
        super().__init__(("127.0.0.1", 0), Handler)
        self.quota, self.blobs, self.manifests = quota, {}, {}
        self.pulls, self.windows, self.refused = Counter(), Counter(), 0
        saved = io.BytesIO(b"".join(engine.connect().get_image(base_image())))
        with tarfile.open(fileobj=saved) as archive:
            (listing,) = json.load(archive.extractfile("manifest.json"))
            self.config = json.load(archive.extractfile(listing["Config"]))
            self.layers = [self.blob(archive.extractfile(x).read()) for x in listing["Layers"]]

    def blob(self, data, kind="rootfs.diff.tar"):
        name = f"sha256:{hashlib.sha256(data).hexdigest()}"
        self.blobs[name] = data
        return {
            "mediaType": f"application/vnd.docker.image.{kind}",
            "size": len(data),
            "digest": name,
        }

    def add(self, name):
        with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
            add_file(archive, "own", os.urandom(IMAGE_BYTES))
        layers = [*self.layers, self.blob(packed.getvalue())]
        now = datetime.now(UTC).isoformat()
        step = {"created": now, "created_by": layers[-1]["digest"]}
        config = self.config | {"created": now, "history": [*self.config["history"], step]}
        config["rootfs"] = {"type": "layers", "diff_ids": [each["digest"] for each in layers]}
        described = self.blob(json.dumps(config).encode())
        described["mediaType"] = "application/vnd.docker.container.image.v1+json"
        manifest = {"schemaVersion": 2, "mediaType": MANIFEST, "config": described}
        self.manifests[name] = json.dumps(manifest | {"layers": layers}).encode()
        return f"127.0.0.1:{self.server_port}/{name}:1"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        registry, window = self.server, time.monotonic() // WINDOW_SECONDS
        _, _, name, kind, wanted = (*self.path.split("/"), "", "")[:5]
        status, body = 200, registry.blobs.get(wanted, b"{}")
        if kind == "manifests" and registry.windows[window] >= registry.quota:
            registry.refused += 1
            status, body = 429, b'{"errors": [{"code": "TOOMANYREQUESTS", "message": "limit"}]}'
        elif kind == "manifests":
            body = registry.manifests[name]
            registry.pulls[name] += self.command == "GET"
            registry.windows[window] += self.command == "GET"
        self.send_response(status)
        self.send_header("content-type", MANIFEST if status == 200 else "application/json")
        self.send_header("content-length", str(len(body)))
        self.send_header("docker-content-digest", f"sha256:{hashlib.sha256(body).hexdigest()}")
        self.end_headers()
        self.wfile.write(body if self.command == "GET" else b"")

    do_HEAD = do_GET

    def log_message(self, *arguments):
        pass


def measure(folder, tasks, quota):
    store, held = DockerLayers(folder / "cache"), []
    earlier = {image.ref for image in store.listed()}
    listed, remove, build = DockerLayers.listed, DockerLayers.remove, DockerLayers.build
    built = set()

    def noting_build(self, layer, parent):
        built.add(f"fairtrial:{layer.key}")
        return build(self, layer, parent)

    def own_images(self):
        own = [x for x in listed(self) if x.ref in built - earlier or x.ref.startswith("127.")]
        held.append(sum(image.size for image in own) / IMAGE_BYTES)
        return own

    def remove_slowly(self, image):
        time.sleep(REMOVAL_SECONDS)
        remove(self, image)

    DockerLayers.listed, DockerLayers.remove = own_images, remove_slowly
    DockerLayers.build = noting_build
    with Registry(quota) as registry:
        threading.Thread(target=registry.serve_forever, daemon=True).start()
        for number in range(tasks):
            write_task(folder / "tasks", f"t{number:03}", image=registry.add(f"t{number}"))
        options = {"cases": folder / "tasks", "out": folder / "run", "cache_dir": folder / "cache"}
        options |= {"max_disk": f"{tasks // 10}m", "variants": "gold", "trials": 2, "jobs": 4}
        try:
            rows = fairtrial.run(sandbox="docker", **options).rows
        finally:
            for image in reversed(own_images(store)):
                remove(store, image)
    return {
        "outcomes": dict(Counter(row.outcome for row in rows)),
        "pulls an image": registry.pulls.total() / tasks,
        "pulls refused": registry.refused,
        "most images held": round(max(held)),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tasks", type=int, default=300)
    parser.add_argument("--quota", type=int, default=12, help=f"pulls in {WINDOW_SECONDS} s")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        found = measure(Path(folder), given.tasks, given.quota)
    print(json.dumps(found))
    sys.exit(found["outcomes"] != {"pass": 2 * given.tasks} or found["pulls an image"] > 1.05)


if __name__ == "__main__":
    main()
