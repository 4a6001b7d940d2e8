"""A judge as an answer key carries it to a worker."""

from typing import Any, Literal

from fairtrial.records import Frozen

Input = Literal[
    "trigger",
    "inputs",
    "followups",
    "start_world",
    "end_world",
    "output",
    "patch",
    "expected_world",
    "expected_output",
]


class Question(Frozen):
    id: str
    text: str
    inputs: tuple[Input, ...]
    # Those of its inputs that the case supplies. The session supplies the rest.
    given: dict[str, Any]
    # Set once the judge is calibrated: the model that it was measured with.
    trusted_model: str | None = None
