"""The providers that a model's name can begin with."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Provider:
    # The APIs that the built-in agent can use with it. The first is the default.
    apis: tuple[str, ...]
    # The first of these variables that is set holds the key.
    key_variables: tuple[str, ...]
    url_variable: str
    # Its id in `genai-prices`.
    listed_as: str
    url: str | None = None
    # Whether its SDK can find credentials without a key, in the cloud's own ways.
    finds_credentials: bool = False
    # What follows its address where it serves the proxy's APIs. None if it serves none of them.
    proxy_path: str | None = ""


PROVIDERS = {
    "openai": Provider(
        ("responses", "chat", "messages"),
        ("OPENAI_API_KEY",),
        "OPENAI_BASE_URL",
        "openai",
        "https://api.openai.com/v1",
    ),
    "anthropic": Provider(
        ("messages",),
        ("ANTHROPIC_API_KEY",),
        "ANTHROPIC_BASE_URL",
        "anthropic",
        "https://api.anthropic.com",
        proxy_path="/v1",
    ),
    "google": Provider(
        ("gemini",),
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        "GOOGLE_GEMINI_BASE_URL",
        "google",
        "https://generativelanguage.googleapis.com",
        proxy_path="/v1beta/openai",
    ),
    "openrouter": Provider(
        ("chat",),
        ("OPENROUTER_API_KEY",),
        "OPENROUTER_BASE_URL",
        "openrouter",
        "https://openrouter.ai/api/v1",
    ),
    "azure": Provider(
        ("responses", "chat"), ("AZURE_OPENAI_API_KEY",), "AZURE_OPENAI_ENDPOINT", "azure"
    ),
    "bedrock": Provider(
        ("converse",),
        ("AWS_BEARER_TOKEN_BEDROCK",),
        "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
        "aws",
        finds_credentials=True,
        proxy_path=None,
    ),
    "vertex": Provider(
        ("gemini",),
        ("GOOGLE_CLOUD_API_KEY",),
        "GOOGLE_VERTEX_BASE_URL",
        "google",
        finds_credentials=True,
        proxy_path=None,
    ),
}
