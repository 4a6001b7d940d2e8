"""A model as the options name it: where it is, what it costs and how much it can read."""

import importlib
import os
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from pydantic import Field

from fairtrial.credentials import server_name
from fairtrial.errors import InputError, suggestion
from fairtrial.records import Frozen, Record
from fairtrial.runner.config.options import ModelOptions
from fairtrial.runner.models.budget import Usage

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

SIMULATED = "sim"
PROVIDERS = ("openai", "anthropic")
DEFAULT_CONTEXT = 128_000
DEFAULT_MAX_REPLY = 8192


class PriceEntry(Frozen):
    """One table under [prices]. Prices are dollars for a million tokens."""

    input: float | None = Field(None, ge=0, allow_inf_nan=False)
    output: float | None = Field(None, ge=0, allow_inf_nan=False)
    cached: float | None = Field(None, ge=0, allow_inf_nan=False)
    cache_write: float | None = Field(None, ge=0, allow_inf_nan=False)
    context: int | None = Field(None, ge=256)
    max_reply: int = Field(DEFAULT_MAX_REPLY, ge=1)


@dataclass(frozen=True)
class ModelSpec:
    """Holds no key: each worker reads that from its own environment."""

    provider: str
    id: str
    base_url: str | None
    entry: PriceEntry

    @property
    def name(self) -> str:
        return f"{self.provider}/{self.id}"

    @property
    def identity(self) -> dict[str, object]:
        """The settings that shape a session. A price can change without making a new variant."""
        return {"name": self.name, "context": self.entry.context, "max_reply": self.entry.max_reply}

    @property
    def server(self) -> str:
        return server_name(self.base_url) if self.base_url else self.provider

    @property
    def key_variable(self) -> str:
        return f"{self.provider.upper()}_API_KEY"

    @property
    def lacks_key(self) -> bool:
        """A server of the user's own may need none."""
        return not self.base_url and not os.environ.get(self.key_variable, "").strip()

    @property
    def context(self) -> int:
        if self.entry.context:
            return self.entry.context
        listing = _listing(self.provider, self.id)
        return (listing and listing.model.context_window) or DEFAULT_CONTEXT

    def usage(self, prompt: int, completion: int, cached: int | None, written: int = 0) -> Usage:
        """`prompt` includes the tokens read from the cache and those written to it."""
        read = min(cached or 0, prompt)
        written = min(written, prompt - read)
        entry, cost = self.entry, None
        if entry.input is not None and entry.output is not None:
            cost = (
                (prompt - read - written) * entry.input
                + read * (entry.input if entry.cached is None else entry.cached)
                + written * (entry.input if entry.cache_write is None else entry.cache_write)
                + completion * entry.output
            ) / 1e6
        elif listing := _listing(self.provider, self.id):
            import genai_prices

            counts = genai_prices.Usage(
                input_tokens=prompt,
                output_tokens=completion,
                cache_read_tokens=read,
                cache_write_tokens=written,
            )
            cost = float(listing.model.calc_price(counts, listing.provider).total_price)
        return Usage(prompt, completion, cached, cost, written, self.name)


def repriced(usage: Usage, options: ModelOptions) -> Usage:
    if usage.model is None or usage.prompt is None or usage.completion is None:
        return usage
    spec = model_spec(usage.model, options)
    return spec.usage(usage.prompt, usage.completion, usage.cached, usage.written)


def has_price(model: str, options: ModelOptions) -> bool:
    return model == SIMULATED or model_spec(model, options).usage(1, 1, None).cost is not None


def worst_call(model: str, characters: int, options: ModelOptions) -> Usage:
    """For one call whose prompt is at most this long, at a token for each character."""
    spec = model_spec(model, options)
    prompt = min(characters, spec.context)
    return spec.usage(prompt, spec.entry.max_reply, None, written=prompt)


@cache
def _listing(provider: str, model_id: str) -> "PriceCalculation | None":
    import genai_prices

    try:
        return genai_prices.calc_price(genai_prices.Usage(), model_id, provider_id=provider)
    except LookupError:
        return None


def load_sdks(models: Iterable[str]) -> None:
    """Ahead of need, since each import takes half a second."""
    for provider in {model.partition("/")[0] for model in models}:
        importlib.import_module(provider)


def model_spec(name: str, options: ModelOptions) -> ModelSpec:
    provider, _, model_id = name.strip().partition("/")
    provider = provider.lower()
    if provider not in PROVIDERS or not model_id or not model_id.isprintable():
        raise InputError(
            f"model {name!r}: expected sim, openai/NAME or anthropic/NAME"
            f"{suggestion(provider, (SIMULATED, *PROVIDERS))}; "
            "openai/NAME with --base-url reaches any OpenAI-compatible server"
        )
    entries = {key: _price_entry(key, options) for key in options.prices}
    entry = entries.get(f"{provider}/{model_id}") or entries.get(model_id) or PriceEntry()
    return ModelSpec(provider, model_id, _base_url(provider, options), entry)


def _price_entry(key: str, options: ModelOptions) -> PriceEntry:
    where = f'{options.config or "settings"}: [prices."{key}"]'
    entry = Record(where, options.prices[key]).parse(PriceEntry)
    if (entry.input is None) != (entry.output is None):
        raise InputError(f"{where}: give both input and output, in dollars for a million tokens")
    return entry


def _base_url(provider: str, options: ModelOptions) -> str | None:
    variable = f"{provider.upper()}_BASE_URL"
    # The server is --model's, and must not be sent another provider's key.
    main = (options.model or "").strip().lower().partition("/")[0]
    given = options.base_url if main == provider or main not in PROVIDERS else None
    if not (url := given or os.environ.get(variable)):
        return None
    where = "--base-url" if given else variable
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise InputError(f"{where}: expected an address such as http://localhost:8080/v1")
    if parts.username or parts.password:
        raise InputError(f"{where}: put the key in {provider.upper()}_API_KEY, not in the address")
    # Anthropic's SDK expects the address without the version that OpenAI's expects with it.
    return url.rstrip("/").removesuffix("/v1") if provider == "anthropic" else url
