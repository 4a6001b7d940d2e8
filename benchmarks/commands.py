"""Times commands other than `run` on made-up input, at a usual size and at ten times it.

python benchmarks/commands.py [WORD...]

A word picks the parts whose name holds it. `mine` and `proxy` need Docker, and their first run
builds images that later runs reuse.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir
from datetime import datetime
from pathlib import Path

from report_speed import measure, measure_call
from stage import MockModel, Say, projects

import fairtrial
from fairtrial.runner.authoring.mining import Mined, mine
from fairtrial.runner.authoring.suite import Suite, create_suite
from fairtrial.runner.authoring.validation import validate
from fairtrial.runner.commands.planning import plan_run
from fairtrial.runner.commands.request import Request
from fairtrial.runner.commands.selftest import selftest
from fairtrial.runner.store.rows import Row
from fairtrial.runner.store.writer import RunWriter

READ_A_STREAM = """
import json, os, urllib.request
body = json.dumps({"messages": [], "stream": True}).encode()
url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
assert urllib.request.urlopen(url, body).read().endswith(b"[DONE]\\n\\n")
"""


def write_config(name, **options):
    lines = (f"{key} = {json.dumps(value)}\n" for key, value in options.items() if value)
    Path(name).write_text("".join(lines))
    return name


def write_suite(path, count):
    tests = [f"tests/test_calc.py::test_{number}" for number in range(100)]
    row = projects.row("a" * 40, PASS_TO_PASS=tests)
    rows = (
        row
        | {"instance_id": f"calc-{n}", "base_commit": f"{n:040x}"}
        | {"problem_statement": f"Fault {n}: " + "add() gives the wrong answer. " * 50}
        | {"patch": row["patch"].replace("a + b", f"a + b + {n}")}
        for n in range(count)
    )
    projects.write_lines(path, rows)


def write_tasks(folder, count):
    for number in range(count):
        projects.write_task(folder, f"t{number}", task=f"Fix {number}.")


def write_cases(folder, count):
    create_suite(folder, example=True)
    sample = json.loads((folder / "cases/book/book-free-slot.json").read_text())
    shutil.rmtree(folder / "cases")
    (folder / "cases/book").mkdir(parents=True)
    for number in range(count):
        case = sample | {"trigger": f"Request {number}. {sample['trigger']}"}
        (folder / f"cases/book/case-{number}.json").write_text(json.dumps(case))


def write_history(folder, commits):
    """One commit in a hundred adds a function and its test; the others change code alone."""
    stream = []
    for number in range(1, commits + 1):
        files = {"version.py": f"NUMBER = {number}\n"}
        if number % 100 == 0:
            files[f"part{number}.py"] = "def ready():\n    return True\n"
            files[f"tests/test_{number}.py"] = (
                f"def test_it():\n    import part{number}\n    assert part{number}.ready()\n"
            )
        stream.append(
            f"commit refs/heads/main\ncommitter test <> {1_750_000_000 + number} +0000\n"
            f"data <<END\nChange {number}\nEND\n"
        )
        stream += [f"M 644 inline {path}\ndata <<END\n{text}END\n" for path, text in files.items()]
    subprocess.run(["git", "init", "-q", "-b", "main", folder], check=True)
    fast_import = ["git", "-C", folder, "fast-import", "--quiet"]
    subprocess.run(fast_import, input="".join(stream), text=True, check=True)


def write_finished_run(trials):
    out = Path(f"run-{trials}")
    options = {"variants": "noop,gold", "trials": trials, "sandbox": "local"}
    plan = plan_run(Request.of(cases="tasks-500", **options))
    writer = RunWriter(out)
    writer.save_manifest(plan.manifest)
    outcomes = {"noop": "fail", "gold": "pass"}
    writer.add_rows([Row(**key._asdict(), outcome=outcomes[key.variant]) for key in plan.order])
    writer.close()
    flags = " ".join(f"--{name} {value}" for name, value in options.items())
    return f"run --out {out.name} --cases tasks-500 {flags}"


def time_help():
    measure(".", "--help")
    measure(".", "run --help")


def time_plan():
    for count in (2000, 20000):
        write_suite(Path(f"{count}.jsonl"), count)
        measure(".", f"plan --suite {count}.jsonl --variants noop,gold")


def time_audit():
    for count in (2000, 20000):
        write_suite(Path(f"{count}.jsonl"), count)
        measure(".", f"audit --suite {count}.jsonl --text-only")


def time_resume():
    write_tasks(Path("tasks-500"), 500)
    for trials in (3, 30):
        measure(".", write_finished_run(trials))


def time_selftest():
    for count in (10, 100):
        write_tasks(Path(f"tasks-{count}"), count)
        measure(".", f"selftest --cases tasks-{count} --sandbox local", repeats=1)
        settings = {"cases": f"tasks-{count}", "sandbox": "local"}
        measure_call(
            f"selftest(), {count} tasks",
            lambda settings=settings: {health.state for health in selftest(**settings)} == {"ok"},
        )


def time_validate():
    for count in (400, 4000):
        folder = Path(f"cases-{count}")
        write_cases(folder, count)
        measure(".", f"cases validate --cases {folder}", repeats=1)
        measure_call(
            f"validate(), {count} cases",
            lambda folder=folder: not any(remark.blocks for remark in validate(Suite(folder))),
        )


def time_mine():
    config = write_config(
        "mine.toml",
        image=projects.base_image(),
        install="true",
        test_cmd="python -m pytest {tests}",
        sandbox="docker",
    )
    for commits in (100, 1000):
        folder = Path(f"commits-{commits}")
        write_history(folder, commits)
        options = f"--since 2025-01-01 --out {folder}.jsonl --config {config}"
        measure(".", f"cases mine {folder} {options}", repeats=1)
        found = mine(folder, datetime(2025, 1, 1), folder / "again.jsonl", config=config)
        measure_call(
            f"mine(), {commits} commits",
            lambda found=found: {type(each) for each in found} == {Mined},
        )


def time_proxy():
    Path("reader.py").write_text(READ_A_STREAM)
    for events in (20_000, 200_000):
        with MockModel([Say("a token " * events)]) as model:
            config = write_config(
                f"stream-of-{events}-events.toml",
                variants="agent:reader",
                model="openai/mock",
                base_url=model.url,
                only="off-by-one",
                trials=1,
                yes=True,
                sandbox="docker",
                build_network=os.environ.get("FAIRTRIAL_TEST_NETWORK"),
                **{"agents.reader.command": "python3 ~/reader.py"},
                **{"agents.reader.files.'~/reader.py'": "reader.py"},
            )
            measure(".", f"run --config {config}", repeats=1)
            measure_call(
                f"run(), a stream of {events} events",
                lambda config=config: fairtrial.run(config).rows[0].stop == "finished",
            )


PARTS = (
    time_help,
    time_plan,
    time_audit,
    time_resume,
    time_selftest,
    time_validate,
    time_mine,
    time_proxy,
)

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        for part in PARTS:
            if any(word in part.__name__ for word in sys.argv[1:] or [""]):
                part()
