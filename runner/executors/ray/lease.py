"""Asks a cluster's autoscaler for CPUs, in a way that lapses if the driver is killed.

A request stands until it is replaced, whatever becomes of the process that made it. So it is
made by an actor on the head, which outlives the driver and withdraws it unless it is renewed.
"""

import os
import threading
import time
from typing import Any

LEASE_SECONDS = 60.0


class CpuLease:
    def __init__(self, seconds: float) -> None:
        self._seconds, self._renewed = seconds, time.monotonic()
        threading.Thread(target=self._await_lapse, daemon=True).start()

    def renew(self, cpus: int) -> None:
        from ray.autoscaler.sdk import request_resources

        self._renewed = time.monotonic()
        request_resources(num_cpus=cpus)

    def _await_lapse(self) -> None:
        while (left := self._renewed + self._seconds - time.monotonic()) > 0:
            time.sleep(left)
        self.renew(0)
        os._exit(0)


class CpuRequest:
    """The driver's end. `ask` must be called several times in each lease."""

    def __init__(self) -> None:
        self._lease: Any = None
        self._asked, self._renewed = 0, float("-inf")

    def ask(self, cpus: int) -> None:
        import ray

        since = time.monotonic() - self._renewed
        if since > LEASE_SECONDS * 0.9:
            # This is the first request, or the driver was suspended and its lease may be gone.
            self._release_actor()
            on_the_head = {"num_cpus": 0, "resources": {"node:__internal_head__": 0.001}}
            actor = ray.remote(CpuLease).options(lifetime="detached", **on_the_head)
            self._lease = actor.remote(LEASE_SECONDS)
        if cpus != self._asked or since > LEASE_SECONDS / 6:
            self._lease.renew.remote(cpus)
            self._asked, self._renewed = cpus, time.monotonic()

    def withdraw(self) -> None:
        from ray.autoscaler.sdk import request_resources

        if self._lease:
            self._release_actor()
            request_resources(num_cpus=0)

    def _release_actor(self) -> None:
        import ray

        if self._lease:
            ray.kill(self._lease)
