"""An entry of a list of hosts, as a task or a user writes it."""

import ipaddress
import re
from typing import Annotated

from pydantic import AfterValidator


def host_pattern(given: str) -> str:
    entry = given.strip().lower().removesuffix(".")
    if not re.fullmatch(r"(\*\.)?[\w-]+(\.[\w-]+)*", entry):
        try:
            ipaddress.ip_network(entry)
        except ValueError:
            raise ValueError(
                f"expected a host, *.suffix, an address or a range, with no port or path: {given!r}"
            ) from None
    return entry


HostPattern = Annotated[str, AfterValidator(host_pattern)]
