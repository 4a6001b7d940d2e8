"""Sets each contender up on the same work. Each function returns how many sessions passed."""

import json
import os
import shutil
import subprocess
import sys
import time
from functools import cache
from pathlib import Path

from fairtrial.images import engine
from fairtrial.images.docker_layers import DockerLayers
from fairtrial.runner.config.options import SandboxOptions

HERE = Path(__file__).resolve().parent
CONTENDERS = HERE / "contenders"
sys.path += [str(CONTENDERS), str(HERE.parent / "tests/support")]

import projects  # noqa: E402
import workload  # noqa: E402
from mock_model import MockModel, Say  # noqa: E402

PEERS = {
    "swebench": "5.0.2",
    "mini-swe-agent": "2.4.6",
    "inspect-ai": "0.3.299",
    "harbor": "0.26.0",
}
FILES = {"calc.py": workload.BUGGY}
QUIET = {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True", "HF_HUB_OFFLINE": "1"}
EVAL_SCRIPT = """#!/bin/bash
set -uxo pipefail
cd /testbed
git apply -v - <<'EOF_1'
{test_patch}
EOF_1
: '>>>>> Start Test Output'
{run_tests}
: '>>>>> End Test Output'
"""
peak_megabytes = [0.0]


@cache
def peer(name):
    """The peer's interpreter, in an environment of its own."""
    home = SandboxOptions().cache.with_name("fairtrial-peers") / name
    python = home / "bin/python"
    if not python.exists():
        version = "3.12" if name == "harbor" else sys.executable
        subprocess.run(["uv", "venv", "-q", "--python", version, home], check=True)
    install = ["uv", "pip", "install", "-q", "--compile-bytecode", "--python", python]
    subprocess.run([*install, f"{name}=={PEERS[name]}"], check=True)
    return python


@cache
def base_commit():
    """Makes the one warm image that all share, and returns its repository's commit."""
    api, base = engine.connect(), DockerLayers(SandboxOptions().cache).base()
    script = f"mkdir /testbed; cd /testbed; printf '{workload.BUGGY}' >calc.py; git init -q; "
    script += "git add .; git -c user.name=a -c user.email=a@example.invalid commit -qm start"
    dates = {f"GIT_{role}_DATE": "2024-01-01T00:00:00Z" for role in ("AUTHOR", "COMMITTER")}
    command = ["bash", "-ec", f"{script}; git rev-parse HEAD"]
    container = api.create_container(base.id, command, environment=dates, network_disabled=True)
    api.start(container)
    api.wait(container)
    if not api.images(workload.IMAGE):
        api.commit(container, *workload.IMAGE.split(":"), conf={"Cmd": ["bash"]})
    commit = api.logs(container).decode().strip()
    api.remove_container(container)
    return commit


def program(folder, *argv):
    env = os.environ | QUIET | {"PYTHONPATH": str(CONTENDERS)}
    # Where there is no container, `python3` is this environment's for every contender.
    env |= {"PATH": f"{sys.prefix}/bin:{env['PATH']}", "FAIRTRIAL_CACHE_DIR": str(folder / "cache")}
    with (folder / "output").open("w+") as output:
        process = subprocess.Popen(
            list(map(str, argv)), cwd=folder, env=env, stdout=output, stderr=output
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode, peak_megabytes[0] = status, usage.ru_maxrss / 1024
        output.seek(0)
        printed = output.read()
    if status:
        raise SystemExit(f"{argv} failed:\n{printed[-3000:]}")
    return printed


def fairtrial(folder, *arguments):
    program(folder, sys.executable, "-m", "fairtrial", *arguments, "--out", "run", "--yes")
    return (folder / "run/rows.jsonl").read_text().count('"outcome":"pass"')


def write_suite(folder, count):
    test_patch = projects.diff(FILES, {"test_calc.py": workload.HIDDEN_TESTS})
    fields = {
        "patch": projects.diff(FILES, {"calc.py": workload.BUGGY.replace("-", "+")}),
        "test_patch": test_patch,
        "FAIL_TO_PASS": ["test_calc.py::test_add"],
        "PASS_TO_PASS": ["test_calc.py::test_zero"],
        "version": "1",
        "image": workload.IMAGE,
        "log_parser": "parse_log_pytest",
        "eval_type": "pass_and_fail",
        "eval_script": EVAL_SCRIPT.format(test_patch=test_patch, run_tests=workload.RUN_TESTS),
    }
    row = projects.row(base_commit(), **fields)
    rows = [row | {"instance_id": f"calc-{number}"} for number in range(count)]
    projects.write_lines(folder / "suite.jsonl", rows)


def write_predictions(folder, count):
    patch = projects.diff(FILES, {"calc.py": workload.BUGGY.replace("- b", "+ b  # NUMBER")})
    predictions = [
        {"instance_id": f"calc-{number}", "model_name_or_path": "m"}
        | {"model_patch": patch.replace("NUMBER", str(number))}
        for number in range(count)
    ]
    projects.write_lines(folder / "predictions.jsonl", predictions)


def write_json_task(folder, check=workload.RUN_TESTS):
    solution = {"calc.py": workload.BUGGY.replace("-", "+")}
    hidden = {"test_calc.py": workload.HIDDEN_TESTS}
    projects.write_task(
        folder / "tasks", files=FILES, solution=solution, hidden_files=hidden, check=check
    )


def built_in_loop(folder, count, workers, *options, latency=0.0):
    def reply(request):
        time.sleep(latency)
        if (step := request.replies_so_far) < len(workload.COMMANDS):
            return Say(calls=[("shell", {"command": workload.COMMANDS[step]})])
        return Say(calls=[("finish", {"summary": "Done."})])

    with MockModel(reply, keep_requests=False) as model:
        return fairtrial(
            *(folder, "run", "--variants", "baseline", "--trials", count, "--jobs", workers),
            *("--model", "openai/mock", "--base-url", model.url, *options),
        )


def one_command(folder, count, workers):
    variants = projects.write_agents(folder, {"fix": workload.FIX})
    return fairtrial(
        *(folder, "run", "--cases", "tasks", "--variants", variants, "--trials", count),
        *("--jobs", workers, "--sandbox", "docker"),
    )


def fairtrial_grading(folder, count, workers):
    files = ("--suite", "suite.jsonl", "--predictions", "predictions.jsonl")
    return fairtrial(folder, "grade", *files, "--jobs", workers)


def bare_docker(folder, count, workers, work, *options):
    script = CONTENDERS / "bare_docker.py"
    return int(program(folder, sys.executable, script, work, count, workers, *options).split()[-1])


def bare_shell(folder, count, workers):
    script = CONTENDERS / "bare_shell.py"
    return int(program(folder, sys.executable, script, count, workers).split()[-1])


def swebench(folder, count, workers):
    program(
        *(folder, peer("swebench"), "-m", "swebench.harness.run_evaluation"),
        *("--dataset_name", "suite.jsonl", "--predictions_path", "predictions.jsonl"),
        *("--max_workers", workers, "--run_id", f"r{os.getpid()}"),
    )
    return json.loads(next(folder.glob("m.r*.json")).read_text())["resolved_instances"]


def mini_then_swebench(folder, count, workers, grading_workers):
    program(folder, peer("mini-swe-agent"), CONTENDERS / "mini_sessions.py", count, workers)
    return swebench(folder, count, grading_workers)


def inspect_local(folder, count, workers):
    script = CONTENDERS / "inspect_sessions.py"
    return int(program(folder, peer("inspect-ai"), script, count, workers).split()[-1])


def has_compose():
    probe = ["docker", "compose", "version"]
    return shutil.which("docker") and not subprocess.run(probe, capture_output=True).returncode


def harbor(folder, count, workers):
    reward = "echo $((! $?)) >/logs/verifier/reward.txt"
    compose = "services:\n  main:\n    stop_grace_period: 0s\n    network_mode: none\n"
    files = {
        "instruction.md": "Fix it.",
        "task.toml": f'[environment]\ndocker_image = "{workload.IMAGE}"\n',
        "environment/docker-compose.yaml": compose,
        "tests/test.sh": f"#!/bin/bash\ncd /testbed\n{workload.WRITE_AND_RUN_TESTS}\n{reward}\n",
    }
    for name, text in files.items():
        (folder / "task" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "task" / name).write_text(text)
    program(
        *(folder, peer("harbor").with_name("harbor"), "run", "--path", "task", "--quiet", "--yes"),
        *("--agent", "harbor_agent:Scripted", "--n-attempts", count, "--n-concurrent", workers),
    )
    return sum(int(path.read_text()) for path in folder.glob("jobs/*/*/verifier/reward.txt"))
