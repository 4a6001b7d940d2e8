"""The providers' SDK clients, each lent to one call at a time.

A client's pool searches all its connections on every call, under one lock. Shared among hundreds
of sessions, it would hold them all up.
"""

import importlib
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache
from typing import Any

import httpx2

from fairtrial.runner.models.spec import ModelSpec

MAX_ERROR_BYTES = 2**16
# An agent's command often outlasts the usual five seconds.
_LIMITS = httpx2.Limits(keepalive_expiry=45)
_idle: dict[tuple[str, str | None, str], list[Any]] = defaultdict(list)
_turn = threading.Lock()
# Reading the certificates takes far longer than the rest of making a client.
_tls = cache(httpx2.create_ssl_context)


@contextmanager
def lent_client(spec: ModelSpec, key: str) -> Iterator[Any]:
    with _turn:
        idle = _idle[spec.provider, spec.base_url, key]
        # The one used last is the likeliest to be connected still.
        client = idle.pop() if idle else _new_client(spec, key)
    try:
        yield client
    finally:
        idle.append(client)


def _new_client(spec: ModelSpec, key: str) -> Any:
    sdk = importlib.import_module(spec.provider)
    hooks = {"response": [_shorten_an_error]}
    http = sdk.DefaultHttpxClient(verify=_tls(), limits=_LIMITS, event_hooks=hooks)
    client = sdk.Anthropic if spec.provider == "anthropic" else sdk.OpenAI
    return client(api_key=key, base_url=spec.base_url, max_retries=0, http_client=http)


def _shorten_an_error(response: httpx2.Response) -> None:
    """The SDKs read an error's body whole, however long it is."""
    if not response.is_success:
        whole = httpx2.Response(200, headers=response.headers, stream=response.stream)
        body = b""
        with closing(whole), suppress(httpx2.DecodingError):
            for chunk in whole.iter_bytes():
                if len(body := body + chunk) > MAX_ERROR_BYTES:
                    break
        response.headers.pop("content-encoding", None)
        response.stream = httpx2.ByteStream(body)
