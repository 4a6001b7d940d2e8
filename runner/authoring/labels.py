"""The owner's answers to a judge's question, kept beside the judge with what it would be shown."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

from fairtrial.hashing import digest
from fairtrial.readers import json_records
from fairtrial.records import Frozen, Text
from fairtrial.runner.authoring.judge import Judge
from fairtrial.runner.authoring.storage import append_line
from fairtrial.runner.authoring.suite import Suite

# Of each kind. With fewer, even a judge that is always right has an interval that reaches 50%.
FEWEST_LABELS = 5


class Label(Frozen):
    format: Literal[1] = 1
    at: str
    by: Text
    # The judge's version when the label was given.
    of: str
    # True is "yes, the failure happened". None withdraws an earlier label.
    label: bool | None
    task: str
    variant: str
    trial: int
    checks_passed: bool
    inputs: dict[str, Any]


def example_id(judge: Judge, inputs: Mapping[str, object]) -> str:
    """Sessions that look the same to the judge are one example."""
    return digest({name: inputs[name] for name in judge.inputs})


def labels_file(suite: Suite, judge: Judge) -> Path:
    return suite.judge_files[judge.id].with_suffix(".labels.jsonl")


def add_label(suite: Suite, judge: Judge, label: Label) -> None:
    append_line(labels_file(suite, judge), label.model_dump_json())


def read_labels(suite: Suite, judge: Judge) -> dict[str, Label]:
    """Each example's latest label. Those that lack an input of the judge's are left out."""
    file = labels_file(suite, judge)
    given = [record.parse(Label) for record in json_records(file)] if file.exists() else []
    latest = {
        example_id(judge, each.inputs): each
        for each in given
        if each.inputs.keys() >= set(judge.inputs)
    }
    return {name: each for name, each in latest.items() if each.label is not None}
