"""The variables by which an outside agent finds its model."""

from fairtrial.runner.models.spec import ModelSpec

DUMMY_KEY = "sk-fairtrial-sandbox"


def proxy_variables(address: str) -> dict[str, str]:
    return {
        "OPENAI_BASE_URL": f"{address}/v1",
        "OPENAI_API_BASE": f"{address}/v1",
        "OPENAI_API_KEY": DUMMY_KEY,
        "ANTHROPIC_BASE_URL": address,
        "ANTHROPIC_API_KEY": DUMMY_KEY,
    }


def model_variables(spec: ModelSpec) -> dict[str, str]:
    # Gemini's server also speaks Chat Completions, which is what the proxy sends it.
    api = "chat" if spec.api == "gemini" else spec.api
    return {
        "FAIRTRIAL_PROVIDER": "anthropic" if api == "messages" else "openai",
        "FAIRTRIAL_MODEL": spec.id,
        "FAIRTRIAL_API": api,
    }


PROXY_VARIABLES = {*proxy_variables(""), "FAIRTRIAL_PROVIDER", "FAIRTRIAL_MODEL", "FAIRTRIAL_API"}
