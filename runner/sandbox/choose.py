"""Which backend `--sandbox` means on this machine."""

from collections.abc import Callable, Mapping

from fairtrial.errors import InputError, suggestion
from fairtrial.runner.sandbox.protocol import Backend

_AUTO = ("docker", "local")


def choose_backend(
    wanted: str,
    backends: Mapping[str, type[Backend]],
    *,
    harmless: bool,
    elsewhere: bool,
    say: Callable[[str], None],
) -> str:
    """`elsewhere` says that sessions run on other machines, which cannot be examined from here."""
    name, fallback = _AUTO if wanted == "auto" else (wanted, None)
    if name not in backends:
        known = ", ".join(map(repr, ["auto", *backends]))
        raise InputError(f"--sandbox: expected {known}, not {name!r}{suggestion(name, backends)}")
    remarks = []
    while not elsewhere and (fallback := fallback or backends[name].fallback):
        if not (problem := backends[name].unavailable()):
            break
        remarks.append(problem)
        name, fallback = fallback, None
    if not (harmless or backends[name].capabilities.isolated):
        raise InputError(
            "there is no sandbox here: start Docker or Podman, or install bubblewrap 0.7 or later. "
            "Without one, only the built-in suites run, with the simulated model"
        )
    for remark in remarks:
        say(remark)
    return name
