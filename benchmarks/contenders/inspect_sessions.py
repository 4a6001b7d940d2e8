"""Usage: inspect_sessions.py COUNT WORKERS   The workload in inspect-ai's local sandbox.

Its own agent loop makes the calls, against its in-process mock model.
"""

import sys

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import Score, accuracy, scorer
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import tool
from inspect_ai.util import sandbox
from workload import BUGGY, COMMANDS, WRITE_AND_RUN_TESTS


@tool
def shell():
    async def execute(command: str):
        """Run a command.

        Args:
            command: Bash code.
        """
        return (await sandbox().exec(["bash", "-c", command])).stdout

    return execute


@scorer(metrics=[accuracy()])
def hidden_tests():
    async def score(state, target):
        done = await sandbox().exec(["bash", "-c", WRITE_AND_RUN_TESTS])
        return Score(value=int("2 passed" in done.stdout))

    return score


def reply(messages, *_):
    step = sum(message.role == "assistant" for message in messages)
    output = ModelOutput.from_content("mockllm", "Done.")
    if step < len(COMMANDS):
        output = ModelOutput.for_tool_call("mockllm", "shell", {"command": COMMANDS[step]})
    # Without it the mock would download a tokenizer.
    output.usage = ModelUsage(input_tokens=100, output_tokens=10, total_tokens=110)
    return output


count, workers = map(int, sys.argv[1:])
samples = [Sample("Fix", id=number + 1, files={"calc.py": BUGGY}) for number in range(count)]
task = Task(
    samples, solver=[use_tools(shell()), generate()], scorer=hidden_tests(), sandbox="local"
)
model = get_model("mockllm/model", custom_outputs=reply)
limits = dict.fromkeys(("max_samples", "max_subprocesses", "max_connections"), workers)
(log,) = eval(task, model=model, display="none", log_realtime=False, **limits)
print(round(log.results.scores[0].metrics["accuracy"].value * count))
