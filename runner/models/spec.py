"""A model as the options name it: where it is, how it is asked, and what it costs."""

import os
import re
from dataclasses import dataclass, replace
from string import Template
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from fairtrial.credentials import is_secret_header, server_name
from fairtrial.errors import InfrastructureError, InputError, suggestion
from fairtrial.hashing import digest
from fairtrial.records import Record
from fairtrial.runner.config.options import ModelOptions
from fairtrial.runner.models.prices import listed_cost, listing
from fairtrial.runner.models.providers import PROVIDERS
from fairtrial.runner.models.tables import ModelTable, model_tables, where_defined, with_price_table
from fairtrial.runner.models.usage import Usage

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

SIMULATED = "sim"
DEFAULT_CONTEXT = 128_000
# What a plan assumes of a model without `max_reply`. Few allow more.
LONGEST_REPLY = 128_000

_FAMILIES = {
    "GPT": r"gpt|\bo\d\b|codex|davinci",
    "Claude": r"claude|\b(?:opus|sonnet|haiku)",
    "Gemini": r"gemini|gemma",
    "DeepSeek": r"deepseek",
    "Llama": r"llama",
    "Mistral": r"[a-z]stral|mixtral",
    "Qwen": r"qwen|\bqwq",
}


@dataclass(frozen=True)
class ModelSpec:
    """Holds no key: each worker reads that from its own environment."""

    # What the options call it: the name of its table, or else PROVIDER/ID.
    name: str
    provider: str
    id: str
    base_url: str | None
    table: ModelTable

    @property
    def settings(self) -> dict[str, Any]:
        """Those that were set, of the settings that every request must carry."""
        names = {"effort", "temperature", "top_p", "max_reply"}
        return self.table.model_dump(include=names, exclude_none=True)

    @property
    def identity(self) -> dict[str, object]:
        """The settings that shape a session. A price can change without making a new variant."""
        table = self.table
        headers = {k: digest(v) for k, v in table.headers.items() if not is_secret_header(k)}
        extra: dict[str, object] = {"api": table.api, "headers": headers}
        extra["extra_body"] = digest(table.extra_body) if table.extra_body else None
        always = {"name": f"{self.provider}/{self.id}", "context": table.context, "max_reply": None}
        return always | self.settings | {name: value for name, value in extra.items() if value}

    @property
    def url(self) -> str:
        return self.base_url or PROVIDERS[self.provider].url or ""

    @property
    def server(self) -> str:
        return server_name(self.base_url) if self.base_url else self.provider

    @property
    def api(self) -> str:
        elsewhere = self.provider == "openai" and urlsplit(self.url).hostname != "api.openai.com"
        return self.table.api or ("chat" if elsewhere else PROVIDERS[self.provider].apis[0])

    @property
    def key_variable(self) -> str:
        usual = PROVIDERS[self.provider].key_variables
        return self.table.key_env or next(filter(os.environ.get, usual), usual[0])

    @property
    def lacks_key(self) -> bool:
        """A server of the user's own may need none, and a cloud's SDK has other ways."""
        optional = self.base_url or PROVIDERS[self.provider].finds_credentials
        needed = self.table.key_env or self.provider == "azure" or not optional
        return bool(needed) and not os.environ.get(self.key_variable, "").strip()

    def key(self) -> str:
        """From this machine's environment. It is empty if none is needed."""
        key = os.environ.get(self.key_variable, "").strip()
        if self.lacks_key:
            raise InfrastructureError(f"{self.key_variable} is not set on this worker")
        if not (key.isascii() and key.isprintable()):
            raise InfrastructureError(f"{self.key_variable} holds a character that no key has")
        return key

    @property
    def headers(self) -> dict[str, str]:
        """With `$VARIABLE` filled in from this machine's environment."""
        headers = self.table.headers.items()
        return {name: Template(value).safe_substitute(os.environ) for name, value in headers}

    @property
    def family(self) -> str:
        """By the model's own name, since `openai/` may only say which API its server speaks."""
        name = self.id.lower().rpartition("/")[2]
        known = (family for family, pattern in _FAMILIES.items() if re.search(pattern, name))
        return next(known, re.split(r"[^a-z]", name)[0] or name)

    @property
    def context(self) -> int:
        if self.table.context:
            return self.table.context
        return (self._listing and self._listing.model.context_window) or DEFAULT_CONTEXT

    @property
    def longest_reply(self) -> int:
        return self.table.max_reply or min(LONGEST_REPLY, self.context)

    @property
    def _listing(self) -> "PriceCalculation | None":
        return listing(self.id, PROVIDERS[self.provider].listed_as, self.base_url)

    def priced(self, usage: Usage) -> Usage:
        cost = self.table.prices.cost(usage)
        cost = usage.billed if cost is None else cost
        if cost is None and self._listing:
            cost = listed_cost(self._listing, usage)
        return replace(usage, cost=cost, model=self.name)

    def uncached(self, prompt: int, completion: int) -> Usage:
        """A call at its dearest, with all of its prompt written to the cache."""
        return self.priced(Usage(prompt, completion, written=prompt))

    def changed(self, settings: dict[str, str], where: str) -> "ModelSpec":
        given = Record(where, settings).parse(ModelTable).model_dump(exclude_unset=True)
        return replace(self, table=self.table.model_copy(update=given))

    def sibling(self, model_id: str) -> "ModelSpec":
        """Another model on the same server, without this one's settings and prices."""
        table = ModelTable(key_env=self.table.key_env, headers=self.table.headers)
        return replace(self, name=f"{self.provider}/{model_id}", id=model_id, table=table)

    def as_answered_by(self, model_id: str) -> "ModelSpec":
        """A router or a fallback can answer with another model, at that one's listed price."""
        if model_id == self.id or self.table.prices.input is not None:
            return self
        ours, theirs = self._listing, (other := self.sibling(model_id))._listing
        return other if theirs and not (ours and ours.model is theirs.model) else self


def model_spec(name: str, options: ModelOptions, *, proxied: bool = False) -> ModelSpec:
    """A `max_reply` under [prices] is the built-in agent's, so a `proxied` model ignores it."""
    name, tables = name.strip(), model_tables(options)
    table = tables.get(name, ModelTable())
    where = where_defined("models", name, options) if name in tables else f"model {name!r}"
    provider, _, model_id = (table.name or name).strip().partition("/")
    provider = provider.lower()
    if provider not in PROVIDERS or not model_id or not model_id.isprintable():
        raise InputError(
            f"{where}: expected sim, a table under [models], or a name such as openai/NAME"
            f"{suggestion(provider, (SIMULATED, *PROVIDERS, *tables))}. The providers are "
            f"{', '.join(PROVIDERS)}; openai/NAME with --base-url reaches any compatible server"
        )
    if table.api and table.api not in PROVIDERS[provider].apis:
        raise InputError(
            f"{where}: api: {provider}/ has only {', '.join(PROVIDERS[provider].apis)}"
        )
    full_name = f"{provider}/{model_id}"
    own = {"max_reply": table.max_reply} if proxied else {}
    table = with_price_table(table, [name, full_name, model_id], options).model_copy(update=own)
    base_url = _base_url(provider, table, where, options)
    return ModelSpec(name if name in tables else full_name, provider, model_id, base_url, table)


def named_like_main(name: str, options: ModelOptions) -> str:
    """A name without a provider or a table is another model of `--model`'s provider."""
    provider = _main_provider(options)
    alone = "/" in name or name in (SIMULATED, *options.models) or not provider
    return name if alone else f"{provider}/{name}"


def _main_provider(options: ModelOptions) -> str | None:
    main = (options.model or "").strip()
    table = model_tables(options).get(main)
    provider = ((table and table.name) or main).lower().partition("/")[0]
    return provider if provider in PROVIDERS else None


def _base_url(provider: str, table: ModelTable, where: str, options: ModelOptions) -> str | None:
    variable = PROVIDERS[provider].url_variable
    # The server is --model's, and must not be sent another provider's key.
    given = options.base_url if _main_provider(options) in (provider, None) else None
    if not (url := table.base_url or given or os.environ.get(variable)):
        if provider == "azure":
            raise InputError(f"{where} needs an address: set {variable}, or base_url in its table")
        return None
    where = f"{where}: base_url" if table.base_url else "--base-url" if given else variable
    try:
        parts = urlsplit(url := url.strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid:
        raise InputError(f"{where}: expected an address such as http://localhost:8080/v1")
    if parts.username or parts.password:
        key_variable = table.key_env or PROVIDERS[provider].key_variables[0]
        raise InputError(f"{where}: put the key in {key_variable}, not in the address")
    if provider == "azure":
        return url.rstrip("/").partition("/openai")[0] + "/openai/v1"
    # These SDKs expect the address without the version that OpenAI's expects with it.
    versionless = provider in ("anthropic", "google")
    return re.sub(r"/v1(beta)?$", "", url.rstrip("/")) if versionless else url


def repriced(usage: Usage, options: ModelOptions) -> Usage:
    if usage.model is None or usage.prompt is None or usage.completion is None:
        return usage
    return model_spec(usage.model, options).priced(usage)


def has_price(model: str, options: ModelOptions) -> bool:
    return model == SIMULATED or model_spec(model, options).uncached(1, 1).cost is not None


def worst_call(model: str, characters: int, options: ModelOptions) -> Usage:
    """For one call whose prompt is at most this long, at a token for each character."""
    spec = model_spec(model, options)
    return spec.uncached(min(characters, spec.context), spec.longest_reply)
