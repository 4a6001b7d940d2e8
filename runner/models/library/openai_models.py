"""The library's models for Responses and Chat Completions, at OpenAI and elsewhere."""

import re
from typing import Any, cast

import httpx2
from openai import AsyncOpenAI
from openai.types.chat import ChatCompletionMessageParam
from pydantic_ai.messages import ModelResponse
from pydantic_ai.models import Model
from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.settings import ModelSettings

from fairtrial.runner.models.library.shortcuts import skip_openai_checks
from fairtrial.runner.models.spec import ModelSpec

_WITHOUT_REASONING = re.compile(r"gpt-[34]|-chat")
_OPENAIS_OWN = re.compile(r"gpt-\d|o\d")


class CompatibleChatModel(OpenAIChatModel):
    """Also sends back the fields of a reply that the library would drop."""

    def _map_model_response(self, message: ModelResponse) -> ChatCompletionMessageParam | None:
        mapped = super()._map_model_response(message)
        return mapped and cast(ChatCompletionMessageParam, {**mapped, **(message.metadata or {})})


def openai_model(
    spec: ModelSpec, key: str, http: httpx2.AsyncClient, settings: dict[str, Any]
) -> Model:
    client = AsyncOpenAI(api_key=key, base_url=spec.url, http_client=http, max_retries=0)
    if spec.api == "responses":
        skip_openai_checks(client.responses, "input")
    else:
        skip_openai_checks(client.chat.completions, "messages")
    effort = spec.table.effort
    if spec.provider == "openrouter":
        from pydantic_ai.models.openrouter import OpenRouterModel
        from pydantic_ai.providers.openrouter import OpenRouterProvider

        settings["cache"] = True
        if effort:
            settings["openrouter_reasoning"] = {"effort": effort}
        router = OpenRouterProvider(openai_client=client)
        return OpenRouterModel(spec.id, provider=router, settings=cast(ModelSettings, settings))

    provider = OpenAIProvider(openai_client=client)
    if effort:
        settings["openai_reasoning_effort"] = effort
    if spec.api == "responses":
        # The library takes a model that it does not know for one that cannot reason.
        reasons = not _WITHOUT_REASONING.search(spec.id)
        return OpenAIResponsesModel(
            spec.id,
            provider=provider,
            profile=OpenAIModelProfile(openai_supports_encrypted_reasoning_content=reasons),
            settings=cast(ModelSettings, settings | {"openai_store": False}),
        )
    profile = OpenAIModelProfile(
        # OpenAI refuses `max_tokens`. Mistral refuses the newer name, and DeepSeek ignores it.
        openai_chat_supports_max_completion_tokens=bool(
            spec.provider == "azure" or _OPENAIS_OWN.match(spec.id)
        ),
        # A gateway may accept what OpenAI itself would not, so the server decides.
        openai_chat_function_tools_require_reasoning_off=False,
        # Tags that never occur, so that `<think>` in a reply's text stays where it is.
        thinking_tags=("<\0>", "</\0>"),
    )
    return CompatibleChatModel(
        spec.id, provider=provider, profile=profile, settings=cast(ModelSettings, settings)
    )
