"""Makes the library's model for a `ModelSpec`, with the settings that avoid its silent defaults."""

import re
from typing import Any, cast

import httpx2
from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings

from fairtrial.errors import InputError
from fairtrial.runner.models.http_call import CONNECT_SECONDS, tls_context
from fairtrial.runner.models.library.shortcuts import skip_gemini_checks
from fairtrial.runner.models.library.transport import Transport
from fairtrial.runner.models.meter import SILENCE_SECONDS
from fairtrial.runner.models.spec import ModelSpec

Options = dict[str, Any]

# The last Claude models that take a thinking budget, and no effort.
_TAKES_A_BUDGET = re.compile(r"claude-(3|\w+-4(-[0-5]|-20|$))")


def library_model(spec: ModelSpec, key: str, transport: Transport) -> Model:
    table = spec.table
    given = {
        "max_tokens": table.max_reply,
        "temperature": table.temperature,
        "top_p": table.top_p,
        "extra_headers": spec.headers or None,
    }
    settings = {name: value for name, value in given.items() if value is not None}
    if spec.api == "converse":
        return _bedrock(spec, key, transport, settings)
    http = httpx2.AsyncClient(transport=transport, timeout=SILENCE_SECONDS, trust_env=False)
    if spec.api == "gemini":
        return _gemini(spec, key, http, settings)
    if spec.api == "messages":
        return _anthropic(spec, key or "none", http, settings)
    from fairtrial.runner.models.library.openai_models import openai_model

    return openai_model(spec, key or "none", http, settings)


def _thinking(spec: ModelSpec) -> Options:
    """The library's common setting. It may round a level, which `check_settings` catches."""
    effort = spec.table.effort
    return {"thinking": effort != "none" and effort} if effort else {}


def _anthropic(spec: ModelSpec, key: str, http: httpx2.AsyncClient, settings: Options) -> Model:
    from anthropic import AsyncAnthropic
    from pydantic_ai.models.anthropic import AnthropicModel
    from pydantic_ai.providers.anthropic import AnthropicProvider

    effort = spec.table.effort
    if effort == "none":
        settings["anthropic_thinking"] = {"type": "disabled"}
    elif _TAKES_A_BUDGET.search(spec.id):
        settings |= _thinking(spec)
    elif effort:
        settings |= {"anthropic_effort": effort, "anthropic_thinking": {"type": "adaptive"}}
    # Marks on the blocks themselves are understood by compatible servers too.
    settings |= {"anthropic_cache_instructions": True, "anthropic_cache_messages": True}
    # Without a timeout, a long reply would be streamed even if the table says not to.
    settings["timeout"] = SILENCE_SECONDS
    url = spec.url.removesuffix("/v1")
    client = AsyncAnthropic(api_key=key, base_url=url, http_client=http, max_retries=0)
    provider = AnthropicProvider(anthropic_client=client)
    return AnthropicModel(spec.id, provider=provider, settings=cast(ModelSettings, settings))


def _gemini(spec: ModelSpec, key: str, http: httpx2.AsyncClient, settings: Options) -> Model:
    from google.genai import Client
    from google.genai.types import HttpOptions
    from pydantic_ai.models.google import GoogleModel
    from pydantic_ai.providers.google import GoogleProvider
    from pydantic_ai.providers.google_cloud import GoogleCloudProvider

    # Left alone, the SDK reads the certificates anew for each of three clients that go unused.
    tls = {"verify": tls_context(), "ssl": tls_context()}
    options = HttpOptions(
        base_url=spec.url or None,
        httpx_async_client=http,
        client_args={"verify": tls_context()},
        async_client_args=tls,
    )
    vertex = spec.provider == "vertex"
    client = Client(
        vertexai=vertex, api_key=key or (None if vertex else "none"), http_options=options
    )
    skip_gemini_checks(client.aio.models)
    provider = GoogleCloudProvider(client=client) if vertex else GoogleProvider(client=client)
    all_settings = cast(ModelSettings, settings | _thinking(spec))
    return GoogleModel(spec.id, provider=provider, settings=all_settings)


def _bedrock(spec: ModelSpec, key: str, transport: Transport, settings: Options) -> Model:
    """boto3 has connections of its own, so its requests are only looked at on their way."""
    try:
        from pydantic_ai.models.bedrock import BedrockConverseModel
        from pydantic_ai.providers.bedrock import BedrockProvider
    except ImportError:
        raise InputError(f"{spec.name} needs boto3: pip install 'fairtrial[bedrock]'") from None

    def note(request: Any, **_: Any) -> None:
        transport.delivery.note(request.body)

    provider = BedrockProvider(
        api_key=cast(str, key or None),
        base_url=spec.base_url,
        aws_read_timeout=SILENCE_SECONDS,
        aws_connect_timeout=CONNECT_SECONDS,
    )
    events = provider.client.meta.events
    events.register("before-send.bedrock-runtime", note)
    events.register_first("needs-retry.bedrock-runtime", lambda **_: False)
    settings |= _thinking(spec) | {"cache": True}
    settings["bedrock_additional_model_requests_fields"] = spec.table.extra_body
    return BedrockConverseModel(spec.id, provider=provider, settings=cast(ModelSettings, settings))
