"""The bash scripts that set a workspace up, take its patch and test it."""

from pathlib import Path

from fairtrial.images.layers import assignments, script

_FOLDER = Path(__file__).with_name("scripts")


def invocation(name: str, **variables: object) -> str:
    values = {key: str(value) for key, value in variables.items()}
    return assignments(values) + script(name, _FOLDER)
