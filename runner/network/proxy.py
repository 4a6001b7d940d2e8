"""The HTTP proxy behind a tunnel: it enforces a grant, notes each host, and can record or replay.

TLS passes through unread, unless the request's path is needed: to record it, to withhold a
release, or to see which repository of a code host is fetched.
"""

import io
import shutil
import socket
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException, HTTPResponse
from http.server import BaseHTTPRequestHandler
from typing import IO, Any
from urllib.parse import urlsplit

from fairtrial.credentials import without_credentials
from fairtrial.runner.network import tls
from fairtrial.runner.network.grant import Grant, NotGranted, matches
from fairtrial.runner.network.multiplex import splice
from fairtrial.runner.network.recording import Recording, request_key

MAX_REQUEST_BYTES = 64 * 2**20
SILENCE_SECONDS = 600
_MOST_MISSES = 1000
_CODE_HOSTS = (
    "github.com",
    "*.github.com",
    "raw.githubusercontent.com",
    "gitlab.com",
    "huggingface.co",
)
_PER_HOP = {"connection", "keep-alive", "proxy-connection", "proxy-authorization", "te", "upgrade"}
_PER_HOP |= {"transfer-encoding", "expect"}
# A recording must hold the whole reply, whatever this client has in its cache.
_NOT_RECORDED = {"if-modified-since", "if-none-match", "if-range", "accept-encoding"}


@dataclass
class Gateway:
    """Serves one sandbox during one phase of a session."""

    grant: Grant
    # Told the host, the address if it is known, and why the request was refused if it was.
    note: Callable[[str, str | None, str | None], None] = lambda *_: None
    recording: Recording | None = None
    # Whether what the recording lacks is fetched and added to it.
    records: bool = False
    # With a recording: the requests that it lacks, and those that failed upstream.
    misses: list[str] = field(default_factory=list)

    def miss(self, url: str) -> None:
        if self.recording is not None and len(self.misses) < _MOST_MISSES:
            self.misses.append(without_credentials(url))

    def serve(self, client: socket.socket) -> None:
        with client, suppress(OSError, HTTPException, ValueError):
            _Connection(client, self)


class _Connection(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def __init__(self, client: socket.socket, gateway: Gateway, origin: str = "") -> None:
        """`origin` is set inside TLS, where requests give only a path."""
        self._gateway, self._origin = gateway, origin
        self._upstream: dict[str, HTTPConnection] = {}
        try:
            super().__init__(client, ("", 0), None)  # type: ignore[arg-type]
        finally:
            for connection in self._upstream.values():
                connection.close()

    def log_message(self, format: str, *args: Any) -> None:
        """The gateway's `note` is the log."""

    def do_CONNECT(self) -> None:
        gateway, grant, self.close_connection = self._gateway, self._gateway.grant, True
        host, port = _host_and_port(f"https://{self.path}")
        is_read = grant.includes(host) and (
            grant.filters(host) or (is_code_host(host) and port == 443)
        )
        if self._origin:
            return self.send_error(400)
        if is_read or gateway.recording is not None:
            return self._intercept(host, port)
        try:
            server = grant.dial(host, port)
        except OSError as error:
            return self._refuse(host, None, error)
        with server:
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
            # One address can serve many sites, so the site that TLS asks for must be granted too.
            is_unlimited = grant.everything and not grant.withheld
            hello = b"" if is_unlimited or port != 443 else tls.client_hello(self.connection)
            if (site := tls.server_name(hello)) and (
                grant.filters(site) or not grant.includes(site)
            ):
                return gateway.note(site, None, f"{site} was asked for by way of {host}")
            gateway.note(host, None, None)
            server.settimeout(None)
            server.sendall(hello)
            return splice(self.connection, server)

    def _intercept(self, host: str, port: int) -> None:
        self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        name = f"[{host}]" if ":" in host else host
        with tls.server_context(host).wrap_socket(self.connection, server_side=True) as inner:
            _Connection(inner, self._gateway, f"https://{name}:{port}".removesuffix(":443"))

    def _request(self) -> None:
        url, recording = self._origin + self.path, self._gateway.recording
        if not self.path.startswith("/" if self._origin else "http://"):
            return self.send_error(400)
        host, body = _host_and_port(url)[0], self._body()
        headers = {name.lower(): text for name, text in self.headers.items()}
        headers = {name: text for name, text in headers.items() if name not in _PER_HOP | {"host"}}
        if recording is not None and not self._is_for_a_service(recording, url, headers, body):
            return self._from_recording(recording, url, headers, body)
        try:
            if self._gateway.grant.withholds(host, self.path):
                raise NotGranted("releases of the project under test are withheld")
            reply = self._fetch(url, headers, body)
        except (OSError, HTTPException) as error:
            self._gateway.miss(url)
            return self._refuse(host, url, error)
        if _failed(reply.status):
            self._gateway.miss(url)
        self._gateway.note(host, url, None)
        return self._reply(reply.status, reply.getheaders(), reply)

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = _request

    def _is_for_a_service(
        self, recording: Recording, url: str, headers: dict[str, str], body: bytes
    ) -> bool:
        """A request that is no download, such as one to a model, has a new answer each time."""
        host = _host_and_port(url)[0]
        is_download = self.command in ("GET", "HEAD") or url.endswith("/git-upload-pack")
        if self._gateway.records and not is_download:
            recording.services.add(host)
        if self._gateway.records and is_download:
            return False
        return host in recording.services and not recording.find(
            request_key(self.command, url, headers, body)
        )

    def _from_recording(
        self, recording: Recording, url: str, headers: dict[str, str], body: bytes
    ) -> None:
        key = request_key(self.command, url, headers, body)
        found = recording.find(key)
        if self._gateway.records and (found is None or _failed(found.status)):
            try:
                asked = {name: text for name, text in headers.items() if name not in _NOT_RECORDED}
                reply = self._fetch(url, asked, body)
                found = recording.add(key, reply.status, reply.getheaders(), reply)
                if reply.length:
                    raise ConnectionResetError("the reply was cut short")
            except (OSError, HTTPException) as error:
                found = recording.add(key, 502, [], io.BytesIO(f"{error}\n".encode()))
            if _failed(found.status):
                self._gateway.miss(url)
        if found is None:
            self._gateway.miss(url)
            return self._reply(404, [], io.BytesIO(b"not in the grader's recording\n"))
        with (recording.folder / found.body).open("rb") as file:
            return self._reply(found.status, found.headers, file)

    def _body(self) -> bytes:
        if "chunked" not in self.headers.get("transfer-encoding", ""):
            return self.rfile.read(_bounded(int(self.headers.get("content-length", 0))))
        body = bytearray()
        while size := int(self.rfile.readline(100).split(b";")[0], 16):
            body += self.rfile.read(_bounded(size, len(body)) + 2)[:-2]
        self.rfile.readline(100)
        return bytes(body)

    def _fetch(self, url: str, headers: dict[str, str], body: bytes) -> HTTPResponse:
        parts, (host, port) = urlsplit(url), _host_and_port(url)
        path = url[url.index(parts.netloc) + len(parts.netloc) :] or "/"
        headers = headers | {"host": parts.netloc.rpartition("@")[2]}
        # The server may have closed a connection that was kept open.
        if (kept := self._upstream.pop(parts.netloc, None)) and kept.sock:
            with suppress(OSError, HTTPException):
                kept.request(self.command, path, body or None, headers)
                return self._upstream.setdefault(parts.netloc, kept).getresponse()
            kept.close()
        server = self._gateway.grant.dial(host, port)
        if parts.scheme == "https":
            server = tls.client_context().wrap_socket(server, server_hostname=host)
        server.settimeout(SILENCE_SECONDS)
        connection = self._upstream[parts.netloc] = HTTPConnection(host, port)
        connection.sock, connection.auto_open = server, 0
        connection.request(self.command, path, body or None, headers)
        return connection.getresponse()

    def _reply(self, status: int, headers: Sequence[tuple[str, str]], body: IO[bytes]) -> None:
        self.send_response_only(status)
        for name, text in headers:
            if name.lower() not in _PER_HOP:
                self.send_header(name, text)
        is_sized = any(name.lower() == "content-length" for name, _ in headers)
        in_chunks = not (is_sized or self.command == "HEAD" or status in (204, 304))
        if in_chunks:
            self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        with closing(body):
            if not in_chunks:
                shutil.copyfileobj(body, self.wfile)
                self.close_connection |= bool(getattr(body, "length", 0))
                return
            while data := body.read1(2**16):  # type: ignore[attr-defined]
                self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        self.wfile.write(b"0\r\n\r\n")

    def _refuse(self, host: str, url: str | None, error: Exception) -> None:
        self._gateway.note(host, url, str(error))
        status = 403 if isinstance(error, NotGranted) else 502
        self._reply(status, [], io.BytesIO(f"fairtrial: {error}\n".encode()))


def is_code_host(host: str) -> bool:
    return matches(host, _CODE_HOSTS)


def _failed(status: int) -> bool:
    return status >= 500 or status == 429


def _bounded(size: int, already: int = 0) -> int:
    if not 0 <= size <= MAX_REQUEST_BYTES - already:
        raise ValueError("the request is too large")
    return size


def _host_and_port(url: str) -> tuple[str, int]:
    parts = urlsplit(url)
    return (parts.hostname or "").rstrip("."), parts.port or (80 if parts.scheme == "http" else 443)
