"""The worker's end of a sandbox's only way out. Nothing that comes through it is trusted."""

import secrets
import shlex
import socket
import struct
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fairtrial.errors import FairtrialError, InfrastructureError
from fairtrial.images.environment import Runtime
from fairtrial.images.host_network import BUNDLE_VARIABLES, index_variables
from fairtrial.runner.network import multiplex, tls
from fairtrial.runner.network.proxy import Gateway
from fairtrial.runner.sandbox.protocol import Sandbox
from fairtrial.runner.sandbox.shell import SCRATCH_DIR
from fairtrial.runner.sandbox.streams import StreamReader
from fairtrial.threads import in_background

_PROGRAM = Path(multiplex.__file__).read_text()
_START_SECONDS = 60
_RESTARTS = 50


class Forwarding(NamedTuple):
    """Ports on which a sandbox reaches the servers of another."""

    tunnel: "Tunnel"
    ports: Sequence[int]


class Tunnel:
    def __init__(
        self,
        sandbox: Sandbox,
        toolbox: Runtime,
        gateway: Gateway,
        forwarding: Forwarding | None = None,
    ) -> None:
        self._sandbox, self._python, self._gateway = sandbox, f"{toolbox.path}/bin/python", gateway
        self._other, self._ports = forwarding or Forwarding(self, ())
        self._closed, self.port = False, 0
        try:
            self._start()
        except (OSError, struct.error):
            raise InfrastructureError(f"the tunnel did not start on {self._python}") from None
        in_background(self._serve)

    def variables(self, neighbours: Sequence[str] = ()) -> dict[str, str]:
        """Installs the gateway's certificate, and returns what makes programs use the tunnel."""
        # Each tunnel has its own files, since the last one's may belong to another user.
        bundle, apt_settings = (
            f"{SCRATCH_DIR}/{secrets.token_hex(4)}.{end}" for end in ("pem", "conf")
        )
        self._sandbox.write(bundle, tls.bundle())
        # A recorded index outlives the date until which its publisher vouched for it.
        apt = f'Acquire::https::CaInfo "{bundle}";\nAcquire::Check-Valid-Until "false";\n'
        self._sandbox.write(apt_settings, apt.encode())
        direct = ",".join(["localhost", "127.0.0.1", "0.0.0.0", "::1", "sandbox", *neighbours])
        address = f"http://127.0.0.1:{self.port}"
        proxies = {"http_proxy": address, "https_proxy": address, "no_proxy": direct}
        variables = {name: url for name, url in index_variables().items() if "@" not in url}
        variables |= proxies | {name.upper(): text for name, text in proxies.items()}
        variables |= dict.fromkeys(BUNDLE_VARIABLES, bundle)
        return variables | {"APT_CONFIG": apt_settings, "NODE_USE_ENV_PROXY": "1"}

    def close(self) -> None:
        self._closed = True
        self._stream.close()

    def _start(self) -> None:
        argv = [self._python, "-IS", "-c", _PROGRAM, *map(str, [self.port, *self._ports])]
        self._stream = self._sandbox.stream(f"exec {shlex.join(argv)}")
        self._reader = StreamReader(self._stream)
        hello = self._reader.read(multiplex.HEADER.size, _START_SECONDS)
        self.port = multiplex.HEADER.unpack(hello)[1]
        self._multiplexer = multiplex.Multiplexer(self._stream.send, self._connect, 0)

    def _serve(self) -> None:
        # An agent that runs `pkill python` did not mean to give up its network.
        with suppress(OSError, struct.error, FairtrialError):
            for _ in range(_RESTARTS):
                self._multiplexer.serve(self._reader.read)
                self._stream.close()
                if self._closed:
                    break
                self._start()
                if self._closed:
                    break
        self._stream.close()

    def _connect(self, target: bytes) -> socket.socket:
        if self._closed or target not in (multiplex.PROXY, *(b"%d" % port for port in self._ports)):
            raise ConnectionRefusedError
        ours, theirs = socket.socketpair()
        if target == multiplex.PROXY:
            in_background(lambda: self._gateway.serve(theirs))
        else:
            self._other._multiplexer.attach(theirs, target)
        return ours
