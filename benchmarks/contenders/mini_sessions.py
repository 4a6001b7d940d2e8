"""Usage: mini_sessions.py COUNT WORKERS   Writes mini-swe-agent's patches to predictions.jsonl.

Its scripted model spares it the HTTP calls and litellm's start-up, and `--stop-timeout 0` its wait.
"""

import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from minisweagent.agents.default import DefaultAgent
from minisweagent.environments.docker import DockerEnvironment
from minisweagent.models.test_models import DeterministicModel, make_output
from workload import COMMANDS, IMAGE

SUBMIT = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT && git diff"


def session(number):
    outputs = [make_output("", [{"command": each}], cost=0) for each in (*COMMANDS, SUBMIT)]
    options = ["--rm", "--network", "none", "--stop-timeout", "0"]
    environment = DockerEnvironment(
        image=IMAGE, cwd="/testbed", run_args=options, interpreter=["bash", "-c"], timeout=300
    )
    templates = {"system_template": "", "instance_template": "{{task}}"}
    ending = DefaultAgent(DeterministicModel(outputs=outputs), environment, **templates).run("Fix")
    subprocess.run(["docker", "rm", "-f", environment.container_id], capture_output=True)
    environment.container_id = None
    names = {"instance_id": f"calc-{number}", "model_name_or_path": "m"}
    return json.dumps(names | {"model_patch": ending["submission"]})


with ThreadPoolExecutor(int(sys.argv[2])) as pool:
    Path("predictions.jsonl").write_text("\n".join(pool.map(session, range(int(sys.argv[1])))))
