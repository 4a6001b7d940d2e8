"""What a person types into a suite's files: keys in any spelling, ids and references."""

import re
from collections.abc import Iterable
from typing import Annotated

from pydantic import AfterValidator, StringConstraints, model_validator

from fairtrial.suites.errors import InputError, suggestion
from fairtrial.suites.records import fold
from fairtrial.suites.tasks import Frozen


def _checked_id(name: str) -> str:
    if not re.fullmatch(r"\w[\w.-]{0,99}", name):
        raise ValueError(f"{name!r} is not an id: use up to 100 letters, digits, dots and dashes")
    return name


Id = Annotated[str, AfterValidator(_checked_id)]
Text = Annotated[str, StringConstraints(pattern=r"\S")]


class Authored(Frozen):
    """Typed by a person, so its keys may be in any letter case, at any depth."""

    @model_validator(mode="before")
    @classmethod
    def _folded_keys(cls, fields: object) -> object:
        if not isinstance(fields, dict):
            return fields
        folded = {fold(str(key)): value for key, value in fields.items()}
        if len(folded) < len(fields):
            raise ValueError("a key is given twice, in different spellings")
        return folded


def valid_id(name: str, where: object) -> str:
    try:
        return _checked_id(name)
    except ValueError as error:
        raise InputError(f"{where}: {error}") from None


def require_known(name: str, known: Iterable[str], where: str) -> None:
    if name not in (names := list(known)):
        raise InputError(f"{where}: {name!r} is unknown{suggestion(name, names)}")
