"""What a person types into a suite's files: ids, and references to them."""

import re
from collections.abc import Iterable
from typing import Annotated

from pydantic import AfterValidator

from fairtrial.errors import InputError, suggestion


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
