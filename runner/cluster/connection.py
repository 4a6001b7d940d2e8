"""Connects this process to the Ray cluster that `--ray` names."""

import ipaddress
import logging
import os
import signal
import socket
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from urllib.parse import urlsplit

import psutil

from fairtrial.errors import InfrastructureError, InputError
from fairtrial.runner.cluster.ray_node import QUIET, NodeProcess, require_a_token, token_variables
from fairtrial.threads import usable_cpus

LOCAL = "local"
_CONNECT_SECONDS = 10


@contextmanager
def connected(address: str) -> Iterator[None]:
    os.environ.update(QUIET)
    with ExitStack() as stack:
        if node := _own_node(address):
            stack.enter_context(closing(node))
        # The import takes as long as the node's start, so they overlap.
        import ray
        from ray._private import ray_constants

        ray_constants.ENABLE_RAY_CLUSTER = False  # In case Ray was imported before QUIET was set.
        if ray.is_initialized():
            raise InputError("--ray: this process is connected to Ray already")
        target, folder = node.wait_until_up() if node else (address, None)
        on_termination = signal.getsignal(signal.SIGTERM)
        stack.callback(ray.shutdown)
        try:
            ray.init(target, log_to_driver=False, logging_level=logging.ERROR, _temp_dir=folder)
        except ray.exceptions.AuthenticationError:
            raise InputError(f"--ray: {address} refused this RAY_AUTH_TOKEN") from None
        except (ConnectionError, RuntimeError) as error:
            raise InfrastructureError(f"--ray {address}: {error}") from None
        finally:
            if threading.current_thread() is threading.main_thread():
                signal.signal(signal.SIGTERM, on_termination)
        yield


def _own_node(address: str) -> NodeProcess | None:
    """A driver needs a local node. To reach a remote head, it starts one that has no CPUs."""
    if address == LOCAL:
        require_a_token()
        return NodeProcess(cpus=usable_cpus(), memory=psutil.virtual_memory().total)
    head = None if address == "auto" else _host_and_port(address)
    if not token_variables() and os.environ.get("RAY_AUTH_MODE") != "disabled":
        raise InputError("--ray: put the cluster's token in RAY_AUTH_TOKEN or ~/.ray/auth_token")
    if head is None:
        return None
    try:
        with socket.create_connection(head, _CONNECT_SECONDS) as probe:
            here, there = probe.getsockname()[0], probe.getpeername()[0]
    except OSError as error:
        raise InfrastructureError(f"--ray: no Ray head answers at {address} ({error})") from None
    if here == there or ipaddress.ip_address(there).is_loopback:
        return None
    return NodeProcess(join=address, ip=here, cpus=0)


def _host_and_port(address: str) -> tuple[str, int]:
    try:
        parts = urlsplit(f"//{address}")
        if parts.hostname and parts.port and not parts.path:
            return parts.hostname, parts.port
    except ValueError:
        pass
    raise InputError(
        f"--ray: expected local, auto or the head's HOST:PORT, such as head:6379, not {address!r}"
    )
