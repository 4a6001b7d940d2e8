"""What a sandbox may reach, and the one function that opens a connection on its behalf."""

import dataclasses
import ipaddress
import re
import socket
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from urllib.parse import unquote, urlsplit
from urllib.request import getproxies, proxy_bypass

from urllib3.util import make_headers

CONNECT_SECONDS = 30
# Addresses in these ranges can count as global, though they may stand for any IPv4 address.
_TRANSLATED = ("64:ff9b::/96", "64:ff9b:1::/48", "2002::/16", "::/96")
# These are reserved for documentation. Nothing private lives there, and mirrors borrow them.
_DOCUMENTATION = ("192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24")
# Azure serves its machines' configuration at this public address.
_WIRE_SERVER = ipaddress.ip_address("168.63.129.16")


class NotGranted(OSError):
    pass


@dataclass(frozen=True)
class Grant:
    """By default, nothing."""

    everything: bool = False
    packages: bool = False
    # Names, `*.suffix` patterns, addresses and ranges.
    hosts: tuple[str, ...] = ()
    # Those that the user named, which alone may be private. Naming one does not grant it.
    private: tuple[str, ...] = ()
    # Projects of which no release may be fetched from a package index.
    withheld: tuple[str, ...] = ()
    # The package indexes, which `access.with_indexes` finds.
    indexes: tuple[str, ...] = ()

    @staticmethod
    def of(entries: Collection[str], private: Iterable[str] = ()) -> "Grant":
        """Each entry is `open`, `packages` or a host."""
        hosts = tuple(entry for entry in entries if entry not in ("open", "packages"))
        return Grant("open" in entries, "packages" in entries, hosts, tuple(private))

    def __bool__(self) -> bool:
        return self.everything or self.packages or bool(self.hosts)

    def only_indexes(self) -> "Grant":
        hosts = tuple(filter(self.includes, self.indexes))
        return dataclasses.replace(self, everything=False, packages=False, hosts=hosts)

    def includes(self, host: str) -> bool:
        is_index = self.packages and host in self.indexes
        return self.everything or is_index or matches(host, self.hosts)

    def filters(self, host: str) -> bool:
        return bool(self.withheld) and host in self.indexes

    def withholds(self, host: str, path: str) -> bool:
        """Whether the address is that of a withheld project's listing, or of one of its files."""
        if not self.filters(host):
            return False
        names = "|".join(re.escape(_normalised(name)) for name in self.withheld)
        release = rf"(^|[/=])(python3?-|node-|ruby-|r-)?({names})($|[/?&]|-v?\d|-orig)"
        return bool(re.search(release, _normalised(unquote(unquote(path)))))

    def dial(self, host: str, port: int) -> socket.socket:
        """Connects to the very address that was checked, so a second look-up cannot change it."""
        if not self.includes(host):
            raise NotGranted(f"{host} is not among the hosts that this sandbox may reach")
        proxy = None if proxy_bypass(host) else getproxies().get("https")
        try:
            addresses = resolve(host, port)
        except socket.gaierror:
            # Behind a proxy, public names often resolve only there.
            if not proxy or "." not in host or host.endswith((".internal", ".local")):
                raise
            addresses = []
        allowed = [address for address in addresses if self._may_be(host, address)]
        if addresses and (not allowed or (proxy and allowed != addresses)):
            raise NotGranted(f"{host} is a private address; allow it with --allow host:{host}")
        if proxy:
            return _through(proxy, host, port)
        for address in allowed[:-1]:
            with suppress(OSError):
                return socket.create_connection((address, port), CONNECT_SECONDS)
        return socket.create_connection((allowed[-1], port), CONNECT_SECONDS)

    def _may_be(self, host: str, text: str) -> bool:
        address = ipaddress.ip_address(text)
        address = getattr(address, "ipv4_mapped", None) or address
        if matches(host, self.private) or matches(str(address), self.private):
            return True
        if address.is_multicast or address == _WIRE_SERVER or matches(str(address), _TRANSLATED):
            return False
        return address.is_global or matches(str(address), _DOCUMENTATION)


def resolve(host: str, port: int) -> list[str]:
    found = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)
    return [str(entry[4][0]) for entry in found]


def matches(host: str, patterns: Iterable[str]) -> bool:
    for pattern in patterns:
        if host == pattern or (pattern.startswith("*.") and host.endswith(pattern[1:])):
            return True
        with suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(pattern):
                return True
    return False


def _normalised(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name.lower())


def _through(proxy: str, host: str, port: int) -> socket.socket:
    parts = urlsplit(proxy if "//" in proxy else f"//{proxy}")
    login = parts.username and unquote(f"{parts.username}:{parts.password or ''}")
    connection = HTTPConnection(parts.hostname or "", parts.port, timeout=CONNECT_SECONDS)
    connection.set_tunnel(host, port, make_headers(proxy_basic_auth=login))
    connection.connect()
    assert isinstance(connection.sock, socket.socket)
    return connection.sock
