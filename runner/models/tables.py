"""The [models.NAME] and [prices.NAME] tables of the configuration file."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, JsonValue

from fairtrial.records import Frozen, Record
from fairtrial.runner.config.options import ModelOptions
from fairtrial.runner.models.prices import Prices

Effort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]
Variable = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]

_OWN_FIELDS = ("model", "messages", "input", "contents", "tools", "stream")


def _not_the_conversation(fields: dict[str, Any]) -> dict[str, Any]:
    for name in fields.keys() & _OWN_FIELDS:
        raise ValueError(f"`{name}` is not a setting, and cannot be replaced")
    return fields


class ModelTable(Frozen):
    # By default the table's own name.
    name: str | None = None
    base_url: str | None = None
    key_env: Variable | None = None
    api: Literal["responses", "chat", "messages"] | None = None
    effort: Effort | None = None
    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, gt=0, le=1)
    max_reply: int | None = Field(None, ge=1)
    context: int | None = Field(None, ge=256)
    stream: bool = True
    extra_body: Annotated[dict[str, JsonValue], AfterValidator(_not_the_conversation)] = {}
    headers: dict[
        Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")],
        Annotated[str, Field(pattern=r"^[ -~]*$")],
    ] = {}
    prices: Prices = Prices()


class _PriceTable(Prices):
    context: int | None = Field(None, ge=256)
    max_reply: int | None = Field(None, ge=1)


def where_defined(kind: str, name: str, options: ModelOptions) -> str:
    key = name if name.replace("-", "_").isidentifier() else f'"{name}"'
    return f"{options.config or 'settings'}: [{kind}.{key}]"


def model_tables(options: ModelOptions) -> dict[str, ModelTable]:
    return {
        name: Record(where_defined("models", name, options), fields).parse(ModelTable)
        for name, fields in options.models.items()
    }


def with_price_table(table: ModelTable, names: list[str], options: ModelOptions) -> ModelTable:
    """Fills in what the table leaves out from the first of these names under [prices]."""
    tables = {
        name: Record(where_defined("prices", name, options), fields).parse(_PriceTable)
        for name, fields in options.prices.items()
    }
    if not (found := next((tables[name] for name in names if name in tables), None)):
        return table
    return table.model_copy(
        update={
            "context": table.context or found.context,
            "max_reply": table.max_reply or found.max_reply,
            "prices": found if table.prices.input is None else table.prices,
        }
    )
