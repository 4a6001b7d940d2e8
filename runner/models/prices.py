"""What a call costs: at the user's prices, or else as the provider billed it or lists it."""

from functools import cache
from typing import TYPE_CHECKING, Annotated

from pydantic import Field, model_validator

from fairtrial.records import Frozen
from fairtrial.runner.models.usage import Usage

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

Dollars = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Prices(Frozen):
    """Dollars for a million tokens."""

    input: Dollars | None = None
    output: Dollars | None = None
    cached: Dollars | None = None
    cache_write: Dollars | None = None
    cache_write_1h: Dollars | None = None
    # What each service tier multiplies all of them by.
    tiers: dict[str, Dollars] = {}

    @model_validator(mode="after")
    def _both_or_neither(self) -> "Prices":
        if (self.input is None) != (self.output is None):
            raise ValueError("give both input and output, in dollars for a million tokens")
        return self

    def cost(self, usage: Usage) -> float | None:
        if self.input is None or self.output is None:
            return None
        read, written, for_an_hour = usage.cache_counts
        write = self.input if self.cache_write is None else self.cache_write
        millionths = (
            ((usage.prompt or 0) - read - written) * self.input
            + read * (self.input if self.cached is None else self.cached)
            + (written - for_an_hour) * write
            + for_an_hour * (write if self.cache_write_1h is None else self.cache_write_1h)
            + (usage.completion or 0) * self.output
        )
        return millionths / 1e6 * self.tiers.get(usage.tier or "", 1)


@cache
def listing(model_id: str, provider_id: str, url: str | None) -> "PriceCalculation | None":
    """The model's entry in `genai-prices`. A known address says whose prices apply."""
    import genai_prices

    nothing = genai_prices.Usage()
    if url:
        try:
            return genai_prices.calc_price(nothing, model_id, provider_api_url=url)
        except LookupError:
            pass
    try:
        return genai_prices.calc_price(nothing, model_id, provider_id=provider_id)
    except LookupError:
        return None


def listed_cost(entry: "PriceCalculation", usage: Usage) -> float:
    import genai_prices

    read, written, for_an_hour = usage.cache_counts
    counts = genai_prices.Usage(
        input_tokens=usage.prompt,
        output_tokens=usage.completion,
        cache_read_tokens=read,
        cache_write_tokens=written,
        cache_write_1h_tokens=for_an_hour,
    )
    tier = {"service_tier": usage.tier, "speed": usage.tier} if usage.tier else None
    return float(entry.model.calc_price(counts, entry.provider, price_context=tier).total_price)
