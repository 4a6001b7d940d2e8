"""What `suite.toml` holds."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from fairtrial.records import Frozen
from fairtrial.runner.authoring.suite.authored import Id


class Category(Frozen):
    # How much of the traffic it is: a fraction, a percentage or a count.
    share: Annotated[float, Field(ge=0, allow_inf_nan=False)]
    simple: bool = False


class FailureMode(Frozen):
    description: str = ""
    monitor_only: bool = False
    # The code checks that catch it. A judge names its own failure mode.
    checks: tuple[str, ...] = ()


class Definition(Frozen):
    format: Literal[1] = 1
    seed: str | None = None
    observe: str | None = None
    image: str | None = None
    setup: str | None = None
    taxonomy: tuple[str, ...] = ()
    categories: Annotated[dict[Id, Category], Field(min_length=1)]
    failure_modes: dict[Id, FailureMode] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if (self.seed is None) != (self.observe is None):
            raise ValueError("give both `seed` and `observe`, or neither")
        if not any(category.share for category in self.categories.values()):
            raise ValueError("categories: every share is zero")
        return self
