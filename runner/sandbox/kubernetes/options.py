"""The [kubernetes] table of the configuration file."""

from typing import Annotated, Literal

from pydantic import Field

from fairtrial.runner.settings import Settings
from fairtrial.suites.records import Record
from fairtrial.suites.tasks import Frozen

Name = Annotated[str, Field(pattern=r"^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$", max_length=253)]
Quantity = Annotated[
    str, Field(pattern=r"^\d+(\.\d+)?(m|k|[MGT]|[KMGT]i)?$", coerce_numbers_to_str=True)
]


class Toleration(Frozen):
    key: str | None = None
    operator: Literal["Equal", "Exists"] = "Equal"
    value: str | None = None
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"] | None = None


class Options(Frozen):
    context: str | None = None
    namespace: Name | None = None
    node_selector: dict[str, str] = Field(default_factory=dict)
    tolerations: tuple[Toleration, ...] = ()
    runtime_class: Name | None = None
    image_pull_secrets: tuple[Name, ...] = ()
    # What the scheduler sets aside for a pod. By default, a part of `--cpus` and `--memory`.
    cpu_request: Quantity | None = None
    memory_request: Quantity | None = None
    disk: Quantity = "10Gi"
    # For quota, a place on a node and the image's pull together.
    start_seconds: int = Field(900, ge=1, le=86400)
    seal: Literal["auto", "policy", "link"] = "auto"
    # Any image with bash and python3, to prove the seal and to take links down.
    helper_image: str | None = None


def kubernetes_options(settings: Settings) -> Options:
    where = f"{settings.config or 'settings'}: [kubernetes]"
    return Record(where, settings.kubernetes).parse(Options)
