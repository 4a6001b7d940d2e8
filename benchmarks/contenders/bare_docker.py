"""The floor: the Docker SDK, one open shell, and grading in a second fresh container.

Usage: bare_docker.py sessions|one-command|grading COUNT WORKERS [tuned]

`tuned` also skips the engine's network set-up, as fairtrial does.
"""

import struct
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import docker
from workload import COMMANDS, FIX, IMAGE, WRITE_AND_RUN_TESTS

work, count, workers = sys.argv[1], int(sys.argv[2]), int(sys.argv[3])
api = docker.from_env(max_pool_size=2 * workers).api


@contextmanager
def shell():
    container = api.create_container(
        IMAGE,
        "bash",
        stdin_open=True,
        working_dir="/testbed",
        network_disabled="tuned" in sys.argv,
        host_config=api.create_host_config(network_mode="none"),
    )
    attached = api.attach_socket(container, {"stdin": 1, "stdout": 1, "stream": 1})
    api.start(container)
    frames = attached._sock.makefile("rb")

    def run(command):
        attached._sock.sendall(f"(\n{command}\n) 2>&1 </dev/null; echo @@$?@@\n".encode())
        output = b""
        while not output.endswith(b"@@\n"):
            output += frames.read(struct.unpack(">4xI", frames.read(8))[0])
        return output.decode().rpartition("@@0@@")[0]

    try:
        yield run
    finally:
        api.remove_container(container, force=True)


def session(number):
    patch = "--- a/calc.py\n+++ b/calc.py\n@@ -1,2 +1,2 @@\n def add(a, b):\n-    return a - b\n"
    patch += f"+    return a + b  # {number}\n"
    if work != "grading":
        with shell() as run:
            for command in COMMANDS if work == "sessions" else [FIX]:
                run(command)
            patch = run("git add -A && git diff --cached")
    with shell() as run:
        return "2 passed" in run(f"git apply <<'END'\n{patch}END\n{WRITE_AND_RUN_TESTS}")


with ThreadPoolExecutor(workers) as pool:
    print(sum(pool.map(session, range(count))))
