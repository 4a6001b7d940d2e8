"""Which model answers an outside agent's call, and how the proxy reaches it."""

import os
import re
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from urllib.parse import urlsplit, urlunsplit

from fairtrial.runner.config.options import ModelOptions
from fairtrial.runner.models.providers import PROVIDERS
from fairtrial.runner.models.spec import ModelSpec, model_spec
from fairtrial.runner.models.wire import MESSAGES
from fairtrial.runner.models.wire.format import WireFormat

# Anything else in a name, such as OpenRouter's `:online`, could switch on a search of the web.
_PLAIN_NAME = re.compile(r"[\w./-]{1,100}", re.ASCII)
_SMALL = re.compile(r"haiku|-mini|nano|flash|luna|lite")
_SEARCHES = re.compile(r"search|sonar|compound")
_OPENAI_ACCOUNT = {"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"}


@dataclass(frozen=True)
class Routing:
    main: ModelSpec
    options: ModelOptions
    # Patterns for the side models that the agent may call. None allows any that is cheaper.
    side_models: tuple[str, ...] | None = None
    # Whether the variant is only meaningful if the agent calls its model.
    required: bool = False

    def model_for(self, asked: object, *, knows_main: bool) -> ModelSpec:
        """An agent that has never named the main model has one written in, which is replaced."""
        main = self.main
        if not isinstance(asked, str) or asked == main.id or not _PLAIN_NAME.fullmatch(asked):
            return main
        side = main.sibling(asked)
        prices = model_spec(side.name, self.options).table.prices
        side = replace(side, table=side.table.model_copy(update={"prices": prices}))
        if self.side_models is not None:
            return side if any(fnmatchcase(asked, each) for each in self.side_models) else main
        # The main model's server is known to have its family, and what the user has priced.
        served = side.family == main.family or prices.input is not None
        allowed = knows_main and served and not _SEARCHES.search(asked) and self._is_cheaper(side)
        return side if allowed else main

    def _is_cheaper(self, side: ModelSpec) -> bool:
        ours, theirs = (spec.uncached(1000, 1000).cost for spec in (self.main, side))
        return bool(_SMALL.search(side.id)) if ours is None or theirs is None else theirs < ours


def upstream_url(spec: ModelSpec, api: WireFormat, *, beta: bool) -> str:
    parts = urlsplit(spec.url)
    path = f"{parts.path.rstrip('/')}{PROVIDERS[spec.provider].proxy_path}{api.path}"
    query = "&".join(filter(None, [parts.query, "beta=true" * beta]))
    return urlunsplit(parts._replace(path=path, query=query))


def upstream_headers(spec: ModelSpec, api: WireFormat, key: str) -> dict[str, str]:
    headers = {"content-type": "application/json"}
    if spec.provider != "anthropic":
        headers["authorization"] = f"Bearer {key or 'none'}"
    if spec.provider == "anthropic" or api is MESSAGES:
        headers["x-api-key"] = key or "none"
    if spec.provider == "openai":
        headers |= {k: os.environ[v] for k, v in _OPENAI_ACCOUNT.items() if os.environ.get(v)}
    return headers | {name.lower(): value for name, value in spec.headers.items()}
