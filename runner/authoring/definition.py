"""What `suite.toml` holds, and the ids by which a suite's files refer to it."""

import re
from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from fairtrial.errors import InputError, suggestion
from fairtrial.records import Frozen


def _checked_id(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise ValueError(f"{name!r} is not an id: use up to 100 letters, digits, dots and dashes")
    return name


Id = Annotated[str, AfterValidator(_checked_id)]


def valid_id(name: str, where: object) -> str:
    try:
        return _checked_id(name)
    except ValueError as error:
        raise InputError(f"{where}: {error}") from None


def require_known(name: str, known: Iterable[str], where: str) -> None:
    if name not in (names := list(known)):
        raise InputError(f"{where}: {name!r} is unknown{suggestion(name, names)}")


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
