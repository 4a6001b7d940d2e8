"""Opens a real model. The library is imported only now, because that takes a while."""

import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from fairtrial.errors import InputError
from fairtrial.runner.models.budget import Budget
from fairtrial.runner.models.conversation import Message, Model
from fairtrial.runner.models.meter import Meter
from fairtrial.runner.models.spec import ModelSpec
from fairtrial.runner.models.wire.sent import sent_settings

_ANY_TOOL = {"name": "wait", "description": "Wait.", "parameters": {"type": "object"}}
# Threads that import the same large package at once can each see half of it.
_lock = threading.Lock()


def connect(spec: ModelSpec, meter: Meter) -> Model:
    with meter.budget.clock.stopped(), _lock:
        from fairtrial.runner.models.remote import RemoteModel

        return RemoteModel(spec, meter)


def probe(spec: ModelSpec, budget: Budget) -> bool:
    """Whether the server answers a trivial request."""
    with _lock:
        from fairtrial.runner.models.remote import answers_trivial_request

    return answers_trivial_request(spec, budget)


def preload(specs: Iterable[ModelSpec]) -> None:
    """Imports what these models need ahead of their first call, which reports any failure."""
    for spec in specs:
        with _lock, suppress(Exception):
            _would_send(spec)


def check_settings(spec: ModelSpec, where: str) -> None:
    """Raises InputError if a setting would be dropped or changed on its way to the server."""
    if spec.api == "messages" and not (spec.table.stream or spec.table.max_reply):
        raise InputError(f"{where}: on the Messages API, stream = false needs a max_reply")
    if not spec.settings:
        return
    sent = _would_send(spec)
    for name, value in spec.settings.items():
        # Older models take a number of thinking tokens for each level.
        if sent.get(name) == value or (name == "effort" and "thinking_budget" in sent):
            continue
        instead = f"{sent[name]} would be sent" if name in sent else "it takes no such setting here"
        raise InputError(
            f"{where}: {name} = {value} would not reach {spec.id}, since {instead}. "
            "To send a field whatever the model is known to take, put it in `extra_body`"
        )


def _would_send(spec: ModelSpec) -> dict[str, str | float]:
    from fairtrial.runner.models.library.client import LibraryClient

    # With a key of any kind, no cloud SDK goes looking for credentials.
    # boto3 would refuse to use that key with an address that is not TLS.
    client = LibraryClient(
        replace(spec, base_url=None) if spec.api == "converse" else spec, "unused"
    )
    return sent_settings(client.request_for("Hello.", [Message("user", "Hello.")], [_ANY_TOOL]))
