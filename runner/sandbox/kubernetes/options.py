"""The [kubernetes] table of the configuration file."""

import re
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from fairtrial.records import Frozen

Name = Annotated[str, Field(pattern=r"^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$", max_length=253)]


def _quantity(pattern: str, expected: str) -> BeforeValidator:
    def check(value: object) -> str:
        if not re.fullmatch(rf"\d+(\.\d+)?({pattern})", str(value)):
            raise ValueError(f"expected {expected}, not {value!r}")
        return str(value)

    return BeforeValidator(check)


Cpus = Annotated[str, _quantity("m?", "a number of CPUs, such as 0.5 or 500m")]
# A bare number is bytes, which nobody who writes a small one means.
Size = Annotated[str, _quantity(r"k|[MGT]|[KMGT]i|\d{6}", "a size with its unit, such as 10Gi")]


class Toleration(Frozen):
    key: str | None = None
    operator: Literal["Equal", "Exists"] = "Equal"
    value: str | None = None
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None


class KubernetesOptions(Frozen):
    context: str | None = None
    namespace: Name | None = None
    node_selector: dict[str, str] = Field(default_factory=dict)
    tolerations: tuple[Toleration, ...] = ()
    runtime_class: Name | None = None
    image_pull_secrets: tuple[Name, ...] = ()
    # What the scheduler sets aside for a pod. By default, a part of `--cpus` and `--memory`.
    cpu_request: Cpus | None = None
    memory_request: Size | None = None
    disk: Size = "10Gi"
    # For quota, a place on a node and the image's pull together.
    start_seconds: int = Field(900, ge=1, le=86400)
    seal: Literal["auto", "policy", "link"] = "auto"
    # Any image with bash and python3, to prove the seal and to take links down.
    helper_image: str | None = None
