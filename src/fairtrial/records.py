"""Validates the fields of a user's file, with errors that name the file and line."""

import difflib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from fairtrial.errors import InputError, suggestion

Model = TypeVar("Model", bound=BaseModel)
Text = Annotated[str, Field(pattern=r"\S")]


class Frozen(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)


@dataclass(frozen=True, slots=True)
class Record:
    where: str
    fields: dict[str, Any]

    def parse(self, model: type[Model], spell_check: Iterable[str] | None = None) -> Model:
        """Validate the fields, taking keys in any letter case; errors name the place and field.

        Even a model that ignores other keys refuses a near miss of a field that was not given.
        `spell_check` narrows that to some of its fields.
        """
        try:
            return model.model_validate(self._named_for(model, spell_check))
        except ValidationError as error:
            raise explain(error, self.where, model.model_fields) from None

    def _named_for(self, model: type[BaseModel], spell_check: Iterable[str] | None) -> Any:
        known = _fields_of(model)
        fields: dict[str, Any] = {}
        for key, given in self.fields.items():
            name, kind = known.get(fold(str(key)), (key, None))
            value = _as_declared(given, kind, f"{self.where}: {name}")
            if name in fields and fields[name] != value:
                raise InputError(f"{self.where}: {name}: given twice, with different values")
            fields[name] = value
        checked = model.model_fields if spell_check is None else spell_check
        absent = frozenset(checked).difference(fields)
        for key in fields:
            if key not in model.model_fields and (meant := near_miss(str(key), absent)):
                raise InputError(f"{self.where}: {key}: unknown key (did you mean {meant!r}?)")
        return fields


@cache
def _fields_of(model: type[BaseModel]) -> dict[str, tuple[str, Any]]:
    return {fold(name): (name, field.annotation) for name, field in model.model_fields.items()}


def _as_declared(value: Any, kind: Any, where: str) -> Any:
    """The value, with its keys or its keyword in the letter case that its type gives them."""
    if isinstance(value, dict) and (model := _model_in(kind)):
        if get_origin(kind) is not dict:
            return Record(where, value)._named_for(model, None)
        return {key: _as_declared(item, model, f"{where}.{key}") for key, item in value.items()}
    if isinstance(value, list) and get_origin(kind) in (list, tuple):
        if (item_kind := get_args(kind)[0]) is str:
            return value
        return [_as_declared(item, item_kind, f"{where}.{n}") for n, item in enumerate(value)]
    return as_keyword(value, kind)


def _model_in(kind: Any) -> type[BaseModel] | None:
    """The model that `kind` is, may be, or maps names to."""
    kinds = (kind, *get_args(kind)) if get_origin(kind) not in (list, tuple) else ()
    return next((k for k in kinds if isinstance(k, type) and issubclass(k, BaseModel)), None)


def as_keyword(value: Any, kind: Any) -> Any:
    """The choice that the value spells, if `kind` is a Literal or an optional one."""
    if not isinstance(value, str) or kind is str:
        return value
    literals = [each for each in (kind, *get_args(kind)) if get_origin(each) is Literal]
    choices = (choice for literal in literals for choice in get_args(literal))
    return next((choice for choice in choices if fold(str(choice)) == fold(value)), value)


def fold(key: str) -> str:
    """A key or column name in one letter case, with underscores for dashes and spaces."""
    return key.strip().casefold().replace("-", "_").replace(" ", "_")


@lru_cache(1024)
def near_miss(word: str, names: frozenset[str]) -> str | None:
    """The name that the word is a misspelling of, if it is close enough to one."""
    typed, by_folded = fold(word), {fold(name): name for name in sorted(names)}
    # Swapping two letters of a short word costs more than the cutoff allows.
    swapped = [name for name in by_folded if sorted(name) == sorted(typed)]
    near = swapped or difflib.get_close_matches(typed, by_folded, n=1, cutoff=0.82)
    return by_folded[near[0]] if near else None


def explain(error: ValidationError, where: str, known: Iterable[str] = ()) -> InputError:
    problems = []
    for problem in error.errors()[:5]:
        field = ".".join(map(str, problem["loc"]))
        message = problem["msg"].removeprefix("Value error, ")
        if problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            message = "unknown key" + suggestion(field, known if len(problem["loc"]) == 1 else ())
        elif problem.get("ctx", {}).get("pattern") == r"\S":
            message = "must not be empty"
        elif problem["type"] == "string_type" and isinstance(problem["input"], (int, float)):
            message += "; write it in quotes"
        problems.append(f"{field}: {message}" if field else message)
    return InputError(f"{where}: {'; '.join(problems)}")
