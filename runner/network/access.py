"""Gives an agent the network that it is granted, and puts every host that it tries in the trace."""

import dataclasses
import re
import shlex
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from fairtrial.credentials import without_credentials
from fairtrial.images.environment import Runtime
from fairtrial.images.host_network import index_variables
from fairtrial.images.layers import script
from fairtrial.runner.network.grant import Grant
from fairtrial.runner.network.proxy import Gateway, is_code_host
from fairtrial.runner.network.tunnel import Tunnel
from fairtrial.runner.sandbox.protocol import Sandbox
from fairtrial.runner.sandbox.view import SandboxView
from fairtrial.runner.store.trace import Trace

MAX_EVENTS = 5000


@contextmanager
def connected(
    sandbox: Sandbox, toolbox: Runtime, gateway: Gateway, neighbours: Sequence[str] = ()
) -> Iterator[Sandbox]:
    """The sandbox, with commands that reach the gateway until the block ends."""
    with closing(Tunnel(sandbox, toolbox, gateway)) as tunnel:
        yield SandboxView(sandbox, tunnel.variables(neighbours))


def _traced(grant: Grant, trace: Trace) -> Gateway:
    """Each host is recorded once, and so is each address on a code host."""
    seen: set[tuple[str, str | None, bool]] = set()
    lock = threading.Lock()

    def note(host: str, url: str | None, refused: str | None) -> None:
        keeps_url = url and (refused or is_code_host(host)) and len(seen) < MAX_EVENTS
        url = without_credentials(url.partition("?")[0])[:500] if url and keeps_url else None
        with lock:
            if (key := (host, url, bool(refused))) in seen or len(seen) >= 2 * MAX_EVENTS:
                return
            seen.add(key)
        details = {name: text for name, text in (("url", url), ("refused", refused)) if text}
        trace.record("network", host=host, **details)

    return Gateway(grant, note)


def ask_package_managers(sandbox: Sandbox, toolbox: Runtime) -> str:
    python = shlex.quote(f"{toolbox.path}/bin/python")
    asking = script("indexes", Path(__file__).with_name("in_sandbox"))
    return sandbox.query(f"python={python}\n{asking}").text


def with_indexes(grant: Grant, package_managers: str) -> Grant:
    """Adds the image's indexes, and this machine's, which the user chose and may be private."""
    addresses, _, names = package_managers.partition("\n---\n")
    own = _hosts(" ".join(index_variables().values()))
    published = (
        re.findall(r"""[=:]\s*["']?(?:@[\w-]+/)?([\w.-]+)""", names) if grant.withheld else []
    )
    return dataclasses.replace(
        grant,
        indexes=(*own, *_hosts(addresses)),
        private=(*grant.private, *own),
        withheld=(*grant.withheld, *published),
    )


def _hosts(text: str) -> list[str]:
    return re.findall(r"//(?:[^/@\s]*@)?([\w.-]+)", text.lower())


@contextmanager
def granted(
    sandbox: Sandbox, toolbox: Runtime, grant: Grant, trace: Trace, neighbours: Sequence[str]
) -> Iterator[Sandbox]:
    names = ["open"] * grant.everything + [*grant.indexes] * grant.packages + [*grant.hosts]
    trace.record("grant", hosts=list(dict.fromkeys(names)))
    with connected(sandbox, toolbox, _traced(grant, trace), neighbours) as online:
        yield online
