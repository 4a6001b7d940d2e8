"""What `task.toml` holds. As in Harbor, unknown keys are ignored and the version is a label."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from fairtrial.hosts import HostPattern

Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]
Pause = Annotated[float, Field(ge=0, allow_inf_nan=False)]
User = Annotated[str | None, BeforeValidator(lambda user: str(user) if type(user) is int else user)]
Variables = dict[Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")], str]
_MEGABYTES = {"G": 1024, "M": 1, "K": 1 / 1024}


def _without_parents(path: str) -> str:
    if ".." in path.split("/") or not path.strip("/"):
        raise ValueError(f"{path!r} must name a file or folder, without `..`")
    return path


class _Table(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class NetworkPolicy(_Table):
    network_mode: Literal["public", "no-network", "allowlist"] | None = None
    allowed_hosts: tuple[HostPattern, ...] | None = None

    @model_validator(mode="after")
    def _hosts_need_an_allowlist(self) -> Self:
        if self.allowed_hosts and self.network_mode != "allowlist":
            raise ValueError('allowed_hosts needs network_mode = "allowlist"')
        return self


class Healthcheck(_Table):
    command: str
    interval_sec: Pause = 5
    timeout_sec: Seconds = 30
    start_period_sec: Pause = 0
    start_interval_sec: Pause = 5
    retries: int = 3


class McpServerTable(_Table):
    name: str
    transport: Literal["sse", "streamable-http", "http", "stdio"] = "sse"
    url: str | None = None
    command: str | None = None
    args: tuple[str, ...] = ()
    headers: dict[str, str] = {}

    @model_validator(mode="after")
    def _can_be_reached(self) -> Self:
        if not getattr(self, needed := "command" if self.transport == "stdio" else "url"):
            raise ValueError(f"a server of the transport {self.transport} needs `{needed}`")
        return self


class EnvironmentTable(NetworkPolicy):
    docker_image: str | None = None
    build_timeout_sec: Seconds = 600
    os: Annotated[Literal["linux", "windows"], BeforeValidator(lambda os: str(os).lower())] = (
        "linux"
    )
    cpus: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    memory_mb: Annotated[int, Field(gt=0)] | None = None
    gpus: Annotated[int, Field(ge=0)] | None = None
    gpu_types: tuple[str, ...] | None = None
    tpu: dict[str, Any] | None = None
    workdir: str | None = None
    env: Variables = {}
    skills_dir: str | None = None
    healthcheck: Healthcheck | None = None
    mcp_servers: tuple[McpServerTable, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _older_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        fields = dict(given)
        if isinstance(memory := fields.get("memory"), str):
            if not (size := re.fullmatch(r"\s*(\d+(?:\.\d+)?)\s*([GMK])\s*", memory.upper())):
                raise ValueError(f"memory: expected a number with G, M or K, not {memory!r}")
            megabytes = int(float(size[1]) * _MEGABYTES[size[2]])
            if fields.setdefault("memory_mb", megabytes) != megabytes:
                raise ValueError("memory and memory_mb disagree")
        if not isinstance(internet := fields.get("allow_internet", True), bool):
            raise ValueError("allow_internet: expected true or false, without quotes")
        if not internet and "allowed_hosts" not in fields:
            fields.setdefault("network_mode", "no-network")
        return fields


class AgentTable(NetworkPolicy):
    timeout_sec: Seconds | None = None
    user: User = None


class CollectHook(_Table):
    command: str
    service: str = "main"
    timeout_sec: Seconds = 60
    user: User = None


class VerifierTable(NetworkPolicy):
    timeout_sec: Seconds = 600
    user: User = None
    env: Variables = {}
    environment_mode: Literal["shared", "separate"] | None = None
    environment: EnvironmentTable | None = None
    collect: tuple[CollectHook, ...] = ()

    @model_validator(mode="after")
    def _shared_has_no_environment(self) -> Self:
        if self.environment and self.environment_mode == "shared":
            raise ValueError('environment_mode = "shared" cannot have [verifier.environment]')
        return self


class Artifact(_Table):
    source: Annotated[str, AfterValidator(_without_parents)]
    exclude: tuple[str, ...] = ()
    service: str = "main"

    @model_validator(mode="before")
    @classmethod
    def _from_a_path(cls, given: Any) -> Any:
        return {"source": given} if isinstance(given, str) else given


class StepTable(_Table):
    name: Annotated[str, Field(pattern=r"^[^/\\]+$"), AfterValidator(_without_parents)]
    agent: AgentTable = AgentTable()
    verifier: VerifierTable = VerifierTable()
    healthcheck: Healthcheck | None = None
    artifacts: tuple[Artifact, ...] = ()
    min_reward: float | dict[str, float] | None = None


class _Package(_Table):
    name: str


class _Solution(_Table):
    env: Variables = {}


class TaskToml(_Table):
    task: _Package | None = None
    metadata: dict[str, Any] = {}
    agent: AgentTable = AgentTable()
    verifier: VerifierTable = VerifierTable()
    solution: _Solution = _Solution()
    environment: EnvironmentTable = EnvironmentTable()
    artifacts: tuple[Artifact, ...] = ()
    steps: tuple[StepTable, ...] = ()
    multi_step_reward_strategy: Literal["mean", "final"] = "mean"

    @model_validator(mode="after")
    def _steps_are_distinct(self) -> Self:
        if len({step.name.casefold() for step in self.steps}) < len(self.steps):
            raise ValueError("steps: two have the same name")
        return self
