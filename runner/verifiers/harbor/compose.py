"""Reads a task's Compose file into services. A key that it cannot honour is refused by name."""

import graphlib
import os
import re
import shlex
from collections.abc import Mapping
from typing import Any

from pytimeparse2 import parse as parse_duration

from fairtrial.errors import TaskError
from fairtrial.images.dockerfile import Dockerfile
from fairtrial.runner.config.permissions import Permissions
from fairtrial.runner.sandbox.sidecars import Service
from fairtrial.suites.formats.harbor.task import COMPOSE, Site

MAIN = "main"
_VARIABLE = re.compile(r"\$(?:\$|(\w+)|\{(\w+)(?:(:?[-?])([^}]*))?\})")
_LOGS = {"VERIFIER_LOGS": "verifier", "AGENT_LOGS": "agent", "ARTIFACTS": "artifacts"}
# Each sandbox has its own /logs, so the host's folders for them are never mounted.
_HOST_LOGS = "/nonexistent/logs"
_HONOURED = """image build command entrypoint environment env_file working_dir user hostname
depends_on healthcheck volumes tmpfs shm_size extra_hosts privileged cap_add cap_drop devices
security_opt sysctls network_mode networks container_name deploy gpus"""
# A session's services share one private network, publish nothing, and last as long as it does.
_OF_NO_EFFECT = """expose ports restart labels logging tty stdin_open init links platform dns
stop_grace_period stop_signal pull_policy ulimits mem_limit cpus read_only"""
_PRIVILEGES = {"privileged": "Privileged", "cap_add": "CapAdd", "security_opt": "SecurityOpt"}


class Project:
    def __init__(self, site: Site, env: Mapping[str, str], allowed: Permissions) -> None:
        self._site, self._allowed, table = site, allowed, site.table
        self._variables = self._env_file(".env") if ".env" in site.context else {}
        self._variables |= {**env, "CONTEXT_DIR": ".", "MAIN_IMAGE_NAME": "", "TEST_DIR": "/tests"}
        self._variables |= {"PREBUILT_IMAGE_NAME": site.image or "", "CPUS": str(table.cpus or 1)}
        self._variables["MEMORY"] = f"{table.memory_mb or 2048}M"
        for name, folder in _LOGS.items():
            self._variables[f"HOST_{name}_PATH"] = _HOST_LOGS
            self._variables[f"ENV_{name}_PATH"] = f"/logs/{folder}"
        given = self._filled(site.compose.get("services") or {})
        self._services = {name: keys or {} for name, keys in {MAIN: {}, **given}.items()}

    def start_order(self) -> list[str]:
        needs = {name: list(self._needs(name)) for name in self._services}
        try:
            order = list(graphlib.TopologicalSorter(needs).static_order())
        except graphlib.CycleError:
            raise _refusal("its services depend on one another in a circle") from None
        if unknown := set(order) - set(needs):
            raise _refusal(f"there is no service {min(unknown)}")
        return order

    def origin(self, name: str) -> str | Dockerfile:
        keys, site = self._services[name], self._site
        if name == MAIN and site.image:
            return site.image
        is_built = "build" in keys or (name == MAIN and "Dockerfile" in site.context)
        if keys.get("image") and not is_built:
            return str(keys["image"])
        build = keys.get("build") or {}
        build = {"context": build} if isinstance(build, str) else build
        return Dockerfile(
            site.context,
            build.get("context", "."),
            build.get("dockerfile", "Dockerfile"),
            self._pairs(build.get("args")),
            build.get("target"),
            site.table.build_timeout_sec,
        )

    def service(self, name: str) -> Service:
        try:
            return self._service(name, self._services[name])
        except (AttributeError, LookupError, OSError, TypeError, ValueError) as error:
            raise _refusal(f"the service {name} cannot be read: {error!r}") from None

    def _service(self, name: str, keys: dict[str, Any]) -> Service:
        known = {*_HONOURED.split(), *_OF_NO_EFFECT.split()}
        if unknown := [key for key in keys if key not in known and not key.startswith("x-")]:
            raise _refusal(f"{name}: fairtrial does not support `{unknown[0]}`")
        mode, env = keys.get("network_mode", "bridge"), dict[str, str]()
        is_possible = mode == "none" if name == MAIN else mode.startswith("service:")
        if mode not in ("bridge", "default") and not is_possible:
            raise _refusal(f"{name}: fairtrial does not support `network_mode: {mode}`")
        for file in _listed(keys.get("env_file")):
            env |= self._env_file(file["path"] if isinstance(file, dict) else file)
        networks = keys["networks"] if isinstance(keys.get("networks"), dict) else {}
        aliases = [alias for each in networks.values() for alias in (each or {}).get("aliases", ())]
        reserved = keys.get("deploy", {}).get("resources", {}).get("reservations", {})
        binds, copies = self._volumes(name, keys.get("volumes") or [])
        return Service(
            names=tuple(
                filter(None, [name, keys.get("hostname"), keys.get("container_name"), *aliases])
            ),
            command=_words(keys.get("command")),
            entrypoint=_words(keys.get("entrypoint")),
            env=env | self._pairs(keys.get("environment")),
            workdir=keys.get("working_dir"),
            user=str(keys.get("user", "")),
            needs=self._needs(name),
            healthcheck=_healthcheck(keys.get("healthcheck")),
            shares_network_of=mode.partition("service:")[2],
            host_config=self._host_config(name, keys) | ({"Binds": binds} if binds else {}),
            copies=copies,
            gpus=int(bool(keys.get("gpus") or reserved.get("devices"))),
        )

    def _needs(self, name: str) -> dict[str, str]:
        keys = self._services[name]
        given = keys.get("depends_on") or {}
        shared = str(keys.get("network_mode")).partition("service:")[2]
        needs = dict.fromkeys([*given, *filter(None, [shared])], "service_started")
        if isinstance(given, dict):
            needs |= {other: (how or {}).get("condition", "") for other, how in given.items()}
        return needs

    def _host_config(self, name: str, keys: dict[str, Any]) -> dict[str, Any]:
        from docker.utils import parse_bytes, parse_devices

        if asked := [key for key in (*_PRIVILEGES, "devices", "sysctls") if keys.get(key)]:
            self._allowed.require("privileges", f"`{asked[0]}` for its service {name}")
        hosts = keys.get("extra_hosts") or ()
        hosts = map(":".join, hosts.items()) if isinstance(hosts, dict) else hosts
        config = {theirs: keys.get(ours) for ours, theirs in _PRIVILEGES.items()} | {
            "Devices": parse_devices(keys.get("devices") or ()),
            "Sysctls": self._pairs(keys.get("sysctls")),
            "ShmSize": parse_bytes(keys.get("shm_size", 0)),
            "Tmpfs": dict(each.partition(":")[::2] for each in _listed(keys.get("tmpfs"))),
            "ExtraHosts": [each.replace("=", ":") for each in hosts],
        }
        return {key: value for key, value in config.items() if value}

    def _volumes(self, name: str, volumes: list[Any]) -> tuple[list[str], dict[str, bytes]]:
        """A path inside the task is copied, so that no session can change it for the next."""
        binds, copies = [], {}
        for volume in volumes:
            if isinstance(volume, dict):
                parts = [volume.get("source"), volume["target"], "ro" * volume.get("read_only", 0)]
                volume = ":".join(filter(None, parts))
            source, _, rest = volume.partition(":")
            if not rest or source == _HOST_LOGS:
                continue
            inside = os.path.normpath(source)
            if source.startswith(".") and not inside.startswith(".."):
                copies[rest.partition(":")[0]] = self._site.context.part(
                    inside, rest.partition(":")[0]
                )
                continue
            if source.startswith((".", "~")):
                raise _refusal(f"{name}: the mount {source} is outside the task's environment")
            if source.startswith("/"):
                self._allowed.require(
                    f"mount:{inside}", f"the host's {inside} for its service {name}"
                )
            binds.append(f"{inside}:{rest}")
        return binds, copies

    def _pairs(self, given: Any) -> dict[str, str]:
        """A name without a value stands for the host's variable."""
        if not isinstance(given, dict):
            pairs = (each.partition("=") for each in given or ())
            given = {name: value if equals else None for name, equals, value in pairs}
        return {
            name: self._value(name, "") if value is None else _text(value)
            for name, value in given.items()
        }

    def _env_file(self, path: str) -> dict[str, str]:
        if (path := os.path.normpath(path)) not in self._site.context:
            raise _refusal(f"the task's environment has no {path}")
        text = self._site.context.read(path).decode(errors="replace")
        found = re.findall(r"(?m)^\s*(?:export )?(\w+)\s*=(.*)$", text)
        return {name: value.strip().strip("\"'") for name, value in found}

    def _value(self, name: str, fallback: str | None) -> str:
        known = self._variables.get(name)
        return self._allowed.variable(name, fallback) if known is None else known

    def _filled(self, value: Any) -> Any:
        def replacement(found: re.Match[str]) -> str:
            if found[0] == "$$":
                return "$"
            fallback = found[4] if (found[3] or "").endswith("-") else None
            text = self._value(found[1] or found[2], fallback)
            return text or (found[4] if found[3] == ":-" else "")

        if isinstance(value, dict):
            return {str(key): self._filled(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(self._filled, value))
        return _VARIABLE.sub(replacement, value) if isinstance(value, str) else value


def _healthcheck(given: dict[str, Any] | None) -> dict[str, Any] | None:
    if not given:
        return None
    test = ["NONE"] if given.get("disable") else given.get("test")
    times = {"interval": "Interval", "timeout": "Timeout", "start_period": "StartPeriod"}
    check = {theirs: _nanoseconds(given[ours]) for ours, theirs in times.items() if ours in given}
    test = ["CMD-SHELL", test] if isinstance(test, str) else test
    return check | {"Test": test, "Retries": given.get("retries", 3)}


def _nanoseconds(duration: str) -> int:
    return round(float(parse_duration(duration, raise_exception=True)) * 1e9)


def _listed(value: Any) -> list[Any]:
    return [value] if isinstance(value, str) else list(value or ())


def _words(value: Any) -> list[str] | None:
    if value is None:
        return None
    return shlex.split(value) if isinstance(value, str) else list(map(_text, value))


def _text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _refusal(why: str) -> TaskError:
    return TaskError("suite", f"{COMPOSE}: {why}")
