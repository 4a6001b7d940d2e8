"""The presets' commands, with a stand-in that prints its arguments in place of the program."""

import os
import subprocess
import sys

import pytest
import yaml

from fairtrial.runner.agents.outside.definition import agent_definition
from fairtrial.runner.config.options import VariantOptions

STATEMENT = "cartserver: $(touch hit) 'é' 🙂\x1b\n" + "a long line of a log\n" * 7000


def arguments_given(preset, program, folder, api="chat"):
    (folder / program).write_text('#!/bin/sh\nprintf "%s\\n" "$@" >"$FAIRTRIAL_SCRATCH/given"\n')
    (folder / program).chmod(0o755)
    (folder / "task.md").write_text(STATEMENT, encoding="utf-8")
    names = {"SCRATCH": folder, "TASK_FILE": folder / "task.md", "OUTPUT_FILE": folder / "out"}
    names |= {"RUNTIME": sys.prefix, "API": api, "MODEL": "gpt-6.2-sol", "TURN": 1}
    env = {f"FAIRTRIAL_{name}": str(value) for name, value in names.items()}
    env["PATH"] = f"{folder}:{os.environ['PATH']}"
    command = agent_definition(preset, VariantOptions()).command
    subprocess.run(["sh", "-c", command, "sh", "--extra"], env=env, cwd=folder, check=True)
    return (folder / "given").read_text().splitlines()


@pytest.mark.parametrize(
    ("preset", "program"),
    [("mini-swe-agent", "mini"), ("claude-code", "claude"), ("codex", "codex")],
)
def test_a_command_line_holds_the_extra_arguments_and_never_the_task(preset, program, tmp_path):
    given = arguments_given(preset, program, tmp_path)
    assert "--extra" in given and "cartserver" not in " ".join(given)


def test_mini_swe_agent_gets_the_whole_task_and_the_models_api(tmp_path):
    assert "openai/responses/gpt-6.2-sol" in arguments_given(
        "mini-swe-agent", "mini", tmp_path, "responses"
    )
    assert yaml.safe_load((tmp_path / "task.yaml").read_text()) == {"run": {"task": STATEMENT}}
