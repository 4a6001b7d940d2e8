"""Starts a Ray node that sends no telemetry, in a process that cleans up when the node ends.

    python -m fairtrial.runner.cluster.ray_node [--join HOST:PORT] [--ip IP] [--port N] ...

The node lasts until SIGTERM, or with --tethered until its standard input closes, which it does
however the process that started it ends.
"""

import argparse
import os
import secrets
import select
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import psutil

from fairtrial.errors import InfrastructureError
from fairtrial.images.ownership import make_temporary_folder, remove_folder
from fairtrial.threads import TICK_SECONDS

LOOPBACK = "127.0.0.1"
# Ray reads some of these when it is imported.
QUIET = {
    # Despite its name this applies on Linux too, and stops a probe towards a public resolver.
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    # Under `uv run`, Ray would upload the current folder and start workers through an index.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    # A call that came after the shutdown would start a new Ray, with none of these precautions.
    "RAY_ENABLE_AUTO_CONNECT": "0",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "RAY_enable_metrics_collection": "0",
    "RAY_task_events_report_interval_ms": "0",
}
_FOR_ONE_ACTOR = {
    "RAY_enable_worker_prestart": "0",
    "RAY_prestart_worker_first_driver": "0",
    "RAY_worker_niceness": "0",
    # Sandboxes use the memory, so killing the actor would free none and lose their work.
    "RAY_memory_monitor_refresh_ms": "0",
}
_OBJECT_STORE_BYTES = 256 * 2**20
# Ray's socket paths add about 65 bytes to its folder's, and may have 103 in all.
_LONGEST_FOLDER = 36
_END_SECONDS = 30.0


class NodeProcess:
    """A node that ends when this is closed, or when this process ends."""

    def __init__(self, env: Mapping[str, str] | None = None, **options: object) -> None:
        flags = [f"--{name}={value}" for name, value in options.items()]
        self._errors = tempfile.TemporaryFile()  # noqa: SIM115
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__, "--tethered", *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._errors,
            env=os.environ | dict(env or {}),
            # Ctrl-C is for the driver, which still needs the node to remove its sandboxes.
            start_new_session=True,
        )

    def wait_until_up(self) -> tuple[str, str]:
        """The cluster's address, and the node's own folder."""
        assert self.process.stdout
        address, _, folder = self.process.stdout.readline().decode().strip().partition(" ")
        if not folder:
            self.process.wait()
            self._errors.seek(0)
            cause = self._errors.read().decode(errors="replace").rpartition("\nerror: ")[2]
            raise InfrastructureError(f"Ray did not start: {' '.join(cause.split())[-500:]}")
        return address, folder

    def close(self) -> None:
        assert self.process.stdin
        with self._errors, self.process:
            self.process.stdin.close()
            try:
                self.process.wait(_END_SECONDS)
            except subprocess.TimeoutExpired:
                _kill_descendants(psutil.Process(self.process.pid))
                self.process.kill()


def token_variables() -> dict[str, str]:
    """Names the user's token in a way that survives a change of HOME. Empty if there is none."""
    default = Path.home() / ".ray" / "auth_token"
    named = {"RAY_AUTH_TOKEN_PATH": str(default)} if default.exists() else {}
    given = ("RAY_AUTH_TOKEN", "RAY_AUTH_TOKEN_PATH")
    return {name: os.environ[name] for name in given if os.environ.get(name)} or named


def require_a_token() -> None:
    """For a cluster that this process starts. Ray keeps one token for a process's lifetime."""
    os.environ["RAY_AUTH_MODE"] = "token"
    os.environ.update(token_variables() or {"RAY_AUTH_TOKEN": secrets.token_hex(32)})


def _start(options: argparse.Namespace, folder: Path, ray_folder: Path) -> Any:
    os.environ.update(QUIET | _FOR_ONE_ACTOR | token_variables())
    # `ray start` would take half as long again, and give its private HOME to every worker.
    # These classes are private, which is why pyproject.toml pins Ray's minor version.
    from ray._private.node import Node
    from ray._private.parameter import RayParams

    class QuietNode(Node):
        def start_head_processes(self) -> None:
            # A head that finds no such file in HOME asks three clouds' metadata services where
            # it is. Workers keep the real HOME, for the sake of git's and Docker's settings.
            (folder / "ray_bootstrap_config.yaml").write_text("{}")
            home, os.environ["HOME"] = str(Path.home()), str(folder)
            super().start_head_processes()  # type: ignore[no-untyped-call]
            os.environ["HOME"] = home

        def start_api_server(self, **_: Any) -> None:
            """Not started: with the dashboard off, it would only collect usage statistics."""

    parameters = RayParams(
        gcs_address=options.join,
        gcs_server_port=None if options.join else options.port,
        node_ip_address=options.ip,
        num_cpus=options.cpus,
        memory=options.memory,
        num_gpus=0,
        # Declaring none skips their detection, which can ask a metadata service too.
        resources={"TPU": 0},
        object_store_memory=_OBJECT_STORE_BYTES,
        plasma_directory=str(ray_folder),
        temp_dir=str(ray_folder),
        include_dashboard=False,
        include_log_monitor=False,  # type: ignore[arg-type]
        no_monitor=True,
        dashboard_agent_listen_port=0,
    )
    return QuietNode(parameters, head=not options.join, shutdown_at_exit=False)


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--join", metavar="HOST:PORT", help="the head; without it, be the head")
    parser.add_argument("--ip", default=LOOPBACK, help="where other nodes reach this one")
    parser.add_argument("--port", type=int, default=0, help="the head's port")
    parser.add_argument("--cpus", type=int, help="0 for a node that runs no sessions")
    parser.add_argument("--memory", type=int, help="in bytes")
    parser.add_argument("--ready-file", type=Path, help="made once the node is up")
    parser.add_argument("--tethered", action="store_true")
    return parser.parse_args()


def _kill_descendants(parent: psutil.Process) -> None:
    # All are suspended first, so that none can start a child after it has been listed.
    stopped: set[psutil.Process] = set()
    while running := set(parent.children(recursive=True)) - stopped:
        for process in running:
            with suppress(psutil.Error):
                process.suspend()
        stopped |= running
    for process in stopped:
        with suppress(psutil.Error):
            process.kill()


def _serve(raylet: "subprocess.Popen[bytes]", signalled: threading.Event, tethered: bool) -> None:
    tether = [sys.stdin] if tethered else []
    while not (signalled.is_set() or select.select(tether, [], [], TICK_SECONDS)[0]):
        if raylet.poll() is not None:
            raise InfrastructureError("the raylet ended")


def main() -> None:
    options, signalled = _options(), threading.Event()
    # An exception raised from a handler could be swallowed by Ray, or cut the clean-up short.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: signalled.set())
    folder = ray_folder = make_temporary_folder()
    if len(os.fsencode(folder)) > _LONGEST_FOLDER:
        ray_folder = Path("/tmp", f"fairtrial-ray-{secrets.token_hex(6)}")
        ray_folder.symlink_to(folder)
    status = 0
    try:
        node = _start(options, folder, ray_folder)
        print(node.address, ray_folder, flush=True)
        if options.ready_file:
            options.ready_file.touch()
        _serve(node.all_processes["raylet"][0].process, signalled, options.tethered)
    except Exception as error:
        traceback.print_exc()
        print(f"error: {error}", file=sys.stderr, flush=True)
        status = 1
    finally:
        _kill_descendants(psutil.Process())
        psutil.wait_procs(psutil.Process().children(), timeout=5)
        remove_folder(folder)
        ray_folder.unlink(missing_ok=True)
    # Ray's own threads would wait for the processes that are now gone.
    os._exit(status)


if __name__ == "__main__":
    main()
