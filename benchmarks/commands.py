"""Times commands other than `run` on made-up input, at a usual size and at ten times it.

python benchmarks/commands.py
"""

import tempfile
from pathlib import Path

from report_speed import measure
from stage import projects

from fairtrial.runner.config import load_settings
from fairtrial.runner.run import plan_run
from fairtrial.runner.store.rows import Row
from fairtrial.runner.store.writer import RunWriter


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


def write_finished_run(folder, trials):
    out = folder / f"run-{trials}"
    options = {"variants": "noop,gold", "trials": trials, "sandbox": "local"}
    plan = plan_run(load_settings(cases=folder / "tasks-500", **options), print)
    writer = RunWriter(out)
    writer.save_manifest(plan.manifest)
    outcomes = {"noop": "fail", "gold": "pass"}
    writer.add_rows([Row(**key._asdict(), outcome=outcomes[key.variant]) for key in plan.order])
    writer.close()
    flags = " ".join(f"--{name} {value}" for name, value in options.items())
    return f"run --out {out.name} --cases tasks-500 {flags}"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        measure(folder, "--help")
        measure(folder, "run --help")
        for count in (2000, 20000):
            write_suite(folder / f"{count}.jsonl", count)
            measure(folder, f"plan --suite {count}.jsonl --variants noop,gold")
        for count in (50, 500):
            write_tasks(folder / f"tasks-{count}", count)
            measure(folder, f"selftest --cases tasks-{count} --sandbox local", repeats=1)
        for trials in (3, 30):
            measure(folder, write_finished_run(folder, trials))
