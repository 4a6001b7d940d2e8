"""Sends one conversation through the library's model."""

import asyncio
import json
import threading
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from google.auth.exceptions import GoogleAuthError
from pydantic_ai.exceptions import (
    ModelAPIError,
    ModelAuthenticationError,
    ModelHTTPError,
    UserError,
)
from pydantic_ai.messages import ModelMessage, ModelResponse
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from fairtrial.errors import FairtrialError, InputError
from fairtrial.runner.models.conversation import Message, Tools
from fairtrial.runner.models.faults import Fault
from fairtrial.runner.models.finish import with_common_reason
from fairtrial.runner.models.http_call import HttpCall
from fairtrial.runner.models.library.history import library_messages
from fairtrial.runner.models.library.models import library_model
from fairtrial.runner.models.library.transport import Delivery, Transport
from fairtrial.runner.models.spec import ModelSpec
from fairtrial.runner.models.usage import Usage
from fairtrial.runner.models.wire.format import Json, text_of, tool_call
from fairtrial.runner.models.wire.sent import sent_settings
from fairtrial.threads import in_background

# `check_settings` turns the setting that such a warning is about into an error.
warnings.filterwarnings("ignore", category=UserWarning, module="pydantic_ai")

# Fields of a Chat reply that the library does not keep, and that some servers need back.
_CARRIED = ("reasoning_details", "extra_content")


@dataclass(frozen=True)
class Answer:
    reply: Message
    usage: Usage | None
    response: ModelResponse


class LibraryClient:
    """Serves one call at a time."""

    def __init__(self, spec: ModelSpec, key: str) -> None:
        self._spec = spec
        # The SDKs would add their paths after an address's query.
        address, _, query = (spec.base_url or "").partition("?")
        self._transport = Transport(spec.table.extra_body, query)
        try:
            self._model = library_model(
                replace(spec, base_url=address or None), key, self._transport
            )
        except (UserError, ValueError, GoogleAuthError) as error:
            raise InputError(f"{spec.name}: {error}") from None

    def request_for(self, system: str, messages: Sequence[Message], tools: Tools) -> Json:
        """The request that `ask` would send. Nothing is sent."""
        delivery = Delivery(None)
        try:
            self._run(delivery, library_messages(self._spec, system, messages), tools)
        except Exception:
            if not delivery.request:
                raise
        return delivery.request

    def ask(self, call: HttpCall, system: str, messages: Sequence[Message], tools: Tools) -> Answer:
        """Raises Fault."""
        delivery, reader = Delivery(call), call.reader
        try:
            response = self._run(delivery, library_messages(self._spec, system, messages), tools)
        except Exception as error:
            # The library is stricter about a reply's form than many servers are.
            if delivery.fault or not (reader and reader.ended) or _holds_reasoning(reader.body):
                raise delivery.fault or _as_fault(error, call) from None
            response = ModelResponse([])
        if reader:
            reply, usage, model = reader.reply(), reader.usage, reader.model
        else:
            reply, usage, model = _reply(response), _usage(response), response.model_name or ""
        if reader and self._spec.api == "chat":
            fields = reader.body["choices"][0]["message"]
            carried = _CARRIED if response.parts else (*_CARRIED, "reasoning_content", "reasoning")
            response.metadata = {name: fields[name] for name in carried if fields.get(name)}
        used = {"model": model or self._spec.id} | sent_settings(delivery.request)
        return Answer(replace(reply, used=used), usage, response)

    def _run(self, delivery: Delivery, history: list[ModelMessage], tools: Tools) -> ModelResponse:
        def run() -> ModelResponse:
            return asyncio.run(self._respond(history, tools))

        self._transport.delivery = delivery
        try:
            # The main thread may have an event loop already, and must stay open to Ctrl-C.
            if threading.current_thread() is threading.main_thread():
                return in_background(run).result()
            return run()
        finally:
            self._transport.delivery = Delivery(None)

    async def _respond(self, history: list[ModelMessage], tools: Tools) -> ModelResponse:
        parameters = ModelRequestParameters(function_tools=list(map(_definition, tools)))
        if self._spec.table.stream:
            try:
                async with self._model.request_stream(history, None, parameters) as stream:
                    async for _ in stream:
                        pass
                    return stream.get()
            except Exception:
                if self._transport.delivery.unstreamed is None:
                    raise
        return await self._model.request(history, None, parameters)


def _holds_reasoning(body: Json) -> bool:
    """Whether a reply has blocks that only the library can send back."""
    blocks = body.get("content") or body.get("output") or ()
    return any(block["type"].endswith(("thinking", "reasoning")) for block in blocks)


def _definition(tool: Mapping[str, Any]) -> ToolDefinition:
    return ToolDefinition(
        name=tool["name"],
        description=tool["description"],
        parameters_json_schema=tool["parameters"],
        strict=False,
    )


def _as_fault(error: Exception, call: HttpCall) -> Exception:
    """For what goes wrong in an SDK: with credentials, in boto3, or in reading a reply."""
    if isinstance(error, FairtrialError):
        return error
    text = call.masked(f"{type(error).__name__}: {error}".encode(errors="replace")).decode()
    if isinstance(error, ModelHTTPError):
        body = call.masked(json.dumps(error.body, default=str).encode()).decode()
        return Fault(error.status_code, body, error.headers)
    if isinstance(error, ModelAuthenticationError):
        return Fault(401, text)
    if call.accepted:
        return Fault(502, f"the reply cannot be read: {text}")
    return Fault(0 if isinstance(error, ModelAPIError) else 400, text)


def _reply(response: ModelResponse) -> Message:
    calls = tuple(
        tool_call(part.tool_call_id, part.tool_name, part.args or "")
        for part in response.tool_calls
    )
    blocked = response.finish_reason == "content_filter"
    finish = "refusal" if blocked else (response.provider_details or {}).get("finish_reason")
    if not finish:
        raise Fault(0, "the stream was cut off")
    return with_common_reason(Message("assistant", text_of(response.text), calls, finish=finish))


def _usage(response: ModelResponse) -> Usage | None:
    counts, details = response.usage, response.provider_details or {}
    if not counts.total_tokens:
        return None
    return Usage(
        counts.input_tokens,
        counts.output_tokens,
        counts.cache_read_tokens,
        written=counts.cache_write_tokens,
        written_for_an_hour=counts.cache_write_1h_tokens,
        reasoning=counts.output_reasoning_tokens or None,
        tier=details.get("service_tier"),
    )
