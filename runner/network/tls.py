"""The certificates by which the proxy reads the requests that it must."""

import socket
import ssl
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path

import certifi
from trustme import CA

from fairtrial.images.host_network import certificate_bundle

# It lasts as long as this process, and only this process's sandboxes trust it.
_AUTHORITY = CA(organization_name="fairtrial")


def client_hello(client: socket.socket) -> bytes:
    head = client.recv(5, socket.MSG_WAITALL)
    return (
        head + client.recv(int.from_bytes(head[3:]), socket.MSG_WAITALL)
        if head[:1] == b"\x16"
        else head
    )


def server_name(hello: bytes) -> str | None:
    names: list[str | None] = [None]
    context, incoming = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER), ssl.MemoryBIO()
    context.sni_callback = lambda _, name, __: names.append(name)
    incoming.write(hello)
    with suppress(ssl.SSLError):
        context.wrap_bio(incoming, ssl.MemoryBIO(), server_side=True).do_handshake()
    return names[-1] and names[-1].lower()


@cache
def bundle() -> bytes:
    return _host_bundle() + b"\n" + _AUTHORITY.cert_pem.bytes()


@lru_cache(256)
def server_context(host: str) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    _AUTHORITY.issue_cert(host).configure_cert(context)
    return context


@cache
def client_context() -> ssl.SSLContext:
    return ssl.create_default_context(cadata=_host_bundle().decode("ascii", "ignore"))


def _host_bundle() -> bytes:
    return certificate_bundle() or Path(certifi.where()).read_bytes()
