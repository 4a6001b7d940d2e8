"""The manual's examples run, and its links and options exist.

A command that is added to any page is run as written, unless it is listed in ONLY_PARSED. What a
page takes for granted, such as a repository or an earlier run, is set up by its function here.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from importlib import import_module
from pathlib import Path

import manual
import projects
import pytest
import typer
import yaml
from agent_sessions import FINISH, shell
from foreign_results import write_two_jobs
from made_runs import one_line
from manual import PAGES, ROOT
from mock_model import MockModel, Say
from shared_cache import shared_cache  # noqa: F401
from typer.testing import CliRunner

from fairtrial.runner.cli.app import build_app
from fairtrial.runner.commands.request import Request
from fairtrial.runner.config.options import FIELDS
from fairtrial.runner.store.folder import RunFolder
from fairtrial.suites.task import Task

# How a command starts, and why it cannot run here.
ONLY_PARSED = {
    "pip install .": "installs fairtrial itself",
    "pip install '.[swebench]'": "installs fairtrial itself",
    'fairtrial cases review --by "$USER" --open': "waits for a person",
    "make demo": "makes an environment in the checkout",
    "make test": "is this suite",
    "make lint": "is a step of .ci/run",
    "make lock": "rewrites a file of the checkout",
    ".ci/run": "runs this suite",
    "fairtrial selftest --suite terminal-bench/": "needs a benchmark's tasks",
    "fairtrial run --suite terminal-bench/": "needs a benchmark's tasks",
    "fairtrial plan --suite registry.json": "needs a benchmark's tasks",
    "make bench": "needs a cluster",
    "fairtrial run --variants agent:mini-swe-agent": "installs a large program",
    "fairtrial run --suite SWE-bench/": "needs a hub",
    "fairtrial grade --dataset_name SWE-bench/": "needs a hub",
    "fairtrial images build --suite tasks.jsonl --recipes recipes.toml --push": "needs a registry",
    "fairtrial run --suite tasks.jsonl --recipes recipes.toml --registry": "needs a registry",
    "python -m fairtrial.runner.cluster.ray_node --ip 10.": "needs other machines",
    "docker build -f images/Dockerfile": "is for a cluster",
    "docker push registry.example.com/": "needs a registry",
    "helm install trial ./helm": "needs a cluster",
}

FILES = [ROOT / page for page in PAGES]
CONFIG = 'sandbox = "local"\nyes = true\n'
SMALL = "limit = 1\ntrials = 1\n"
PACKAGE = """
[project]
name = "calc"
version = "1"
optional-dependencies = { test = ["pytest"] }

[tool.setuptools]
py-modules = ["calc"]
"""


def listing(command):
    return next(filter(" ".join(command.split()).startswith, ONLY_PARSED), None)


def stand_in_model(request):
    """An agent that mends calc.py, and a judge that finds fault with the word "gone"."""
    if "tools" not in request.body:
        return Say("yes" if "gone" in request.body["messages"][-1]["content"] else "no")
    return FINISH if request.replies_so_far else shell(projects.FIX)


def configure(text):
    with Path("fairtrial.toml").open("a") as config:
        config.write(text)


def aside(arguments, status=0):
    """A command that the page does not show. It runs in this process, which is quicker."""
    done = CliRunner().invoke(build_app(), shlex.split(arguments), catch_exceptions=False)
    assert done.exit_code == status, done.output
    return done.stdout


def write_suite():
    """tasks.jsonl, with one instance of a small package."""
    base = projects.make_repository(
        Path("repos"), files=projects.FILES | {"pyproject.toml": PACKAGE}
    )
    row = projects.row(base)
    projects.write_lines(Path("tasks.jsonl"), [row])
    configure(f'repo_url = "{Path.cwd()}/repos/{{name}}"\n')
    return row


def first_run(reader):
    assert "inconclusive" in reader.follow(until="export OPENAI_API_KEY")
    assert len(RunFolder(Path("first")).rows) == 4 * 3 * 3 + 9
    configure(SMALL + 'cases = "tasks"\n')
    projects.write_task(Path("tasks"))
    printed = reader.follow()
    assert re.search(r"Worst case: [\d,]+ tokens; \$\d", printed) and "2 passed" in printed


def tasks(reader):
    reader.save("greet()", "tasks/greet.json")
    assert "1 passed + 1 failed" in reader.follow(until="--suite")
    write_suite()
    assert reader.follow() == "ok acme__calc-1\n"
    reader.save("[[recipe]]", "recipes.toml")
    task = Task(id="t", statement="Fix it.", repo="acme/widgets", version="2.10")
    assert Request.of(recipes="recipes.toml").recipes.for_task(task).python == "3.9"


def swe_bench(reader):
    row = write_suite()
    prediction = {"instance_id": row["instance_id"], "model_name_or_path": "mine"}
    projects.write_lines(Path("predictions.jsonl"), [prediction | {"model_patch": row["patch"]}])
    exec(reader.example("def parse_log_mine"), defined := {})
    assert defined["parse_log_mine"]("ok a\nbad b\n") == {"a": "PASSED", "b": "FAILED"}
    reader.follow()
    [report] = Path(".fairtrial/runs").glob("*/mine.*.json")
    assert json.loads(report.read_text())["resolved_ids"] == [row["instance_id"]]


def audit(reader):
    row = write_suite()
    projects.write_lines(Path("tasks.jsonl"), [row | {"created_at": "2024-01-01T00:00:00Z"}])
    assert "before the cutoff" in reader.follow(status=1)


def mining(reader):
    dates = "def parse(text):\n    raise ValueError(text)\n"
    projects.commit(".", projects.FILES | {"pyproject.toml": PACKAGE, "dates.py": dates})
    fix = {"calc.py": projects.FIXED, "tests/test_calc.py": projects.NEW_TESTS}
    projects.commit(".", fix, "Mend sums", date="2025-06-01T00:00:00Z")
    configure(SMALL)
    assert re.search(r"1 kept\nok local__", reader.follow(until="capture"))
    assert "0 passed + 2 failed" in reader.follow()


def variants(reader):
    configure(SMALL)
    Path("AGENTS.md").write_text("Be terse.")
    printed = reader.follow()
    assert "full-nudge" in printed and "agent:claude-code+file:AGENTS.md" in printed


def models(reader):
    configure(SMALL)
    reader.save("[models.big]", "fairtrial.toml")
    printed = reader.follow()
    assert "call 2 used: 100 tokens in" in printed and "full+model:quantised" in printed


def outside_agents(reader):
    reader.save("[agents.mine]", "fairtrial.toml")
    Path("prompts").mkdir()
    Path("prompts/terse.md").write_text("Be terse.")
    assert "Variants: agent:mine, agent:mine-terse" in reader.follow()


def plugins(reader):
    configure(SMALL)
    reader.save("plugin = Plugin()", "mine.py")
    reader.save("TASKS = [", "tasks.py")
    reader.save("class Lines", "words.py")
    printed = reader.follow()
    assert "first-word" in printed
    assert "patch-bytes" in printed and "brief: mean" in printed and "ok double" in printed

    # What installing a package with that entry point would leave.
    project = tomllib.loads(reader.example("entry-points"))["project"]
    [(group, points)] = project["entry-points"].items()
    Path("site/my_package").mkdir(parents=True)
    shutil.copy("mine.py", "site/my_package/fairtrial_plugin.py")
    Path("site/mine-1.dist-info").mkdir()
    Path("site/mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    Path("site/mine-1.dist-info/entry_points.txt").write_text(f"[{group}]\nmine = {points['mine']}")
    assert "lean" in reader.shell("PYTHONPATH=site fairtrial plan --variants lean")


def building_a_suite(reader):
    reader.follow(until="cases validate")
    for marker, file in (
        ("def check(", "evals/checks/code/no_overlap.py"),
        ("failure_mode:", "evals/checks/judge/false_report.md"),
    ):
        Path(file).write_text(reader.example(marker))
    reader.follow(until="fairtrial run")
    names = " ".join(f"--case {file.stem}" for file in Path("evals/cases").glob("*/*.json"))
    aside(f"cases screen --read-by reader {names}")
    assert "JUDGE NOT COUNTED" in reader.follow(until="cases draft")
    passed = [row for row in RunFolder(Path("runs/second")).rows if row.outcome == "pass"]
    assert sum(row.variant == "gold" for row in passed) == 8
    idle = {row.task for row in passed if row.variant == "noop"}
    assert idle == set()
    assert aside("cases status", 1).endswith("not met: judges\n")

    listed = aside("cases candidates runs/second --by disagreement --category move")
    assert [line.split()[0] for line in listed.splitlines()[1:]] == [
        "move-one-of-two",
        "move-to-free-slot",
    ]
    aside(f"cases draft {listed.split()[-1]} --id next")
    assert json.loads(Path("evals/drafts/next.json").read_text())["provenance"]["synthetic"]

    reader.save('"role"', "chats.jsonl")
    reader.follow(until="cases confirm")
    draft = Path("evals/drafts/late-invite.json")
    assert "Book <NAME_1> (<EMAIL_1>)" in draft.read_text()
    reader.follow(until="cases calibrate")

    configure(
        "[agents.mine]\ncommand = 'grep -q Friday $FAIRTRIAL_TASK_FILE && echo It is gone.'\n"
    )
    only = "--only cancel-missing,book-free-slot --trials 1"
    aside(f"run --cases evals --variants agent:mine {only} --out runs/mine")
    reader.save("task,variant,trial,label", "labels.csv")
    assert "too few to tell" in reader.follow(status=1)

    shutil.copytree("evals/checks", "own/checks")
    reader.save("[categories]", "own/suite.toml")
    assert "blocks: 0" in aside("cases validate --cases own")
    reader.save("from fairtrial import cases", "example.py")
    assert "not met: allocation" in reader.shell("python example.py")


def gate(reader):
    for number in range(4):
        projects.write_task(Path("evals"), f"add-{number}")
    configure('trials = 1\ncases = "evals"\n[prices.NAME]\ninput = 1\noutput = 1\n')
    assert re.search(r"full +ok", reader.follow(until="--max-cost"))
    assert "profiled" in reader.follow()
    assert "regression gate" in Path("summary.md").read_text()
    Path(".fairtrial/profile.json").write_text(reader.example('"profiles"'))
    assert "profiled" in aside("plan --variants profiled --model openai/gpt-6")


def report(reader):
    # A table with the leaderboard's wins and losses gives the leaderboard's figures.
    solved = {
        "claude-4-sonnet": range(362),
        "claude-4-opus": range(23, 389),
        "claude-3-7-sonnet": range(64, 380),
    }
    rows = (f"{name},t{n},1,{int(n in solved[name])}\n" for name in solved for n in range(500))
    Path("leaderboard.csv").write_text("variant,task,trial,passed\n" + "".join(rows))
    printed = one_line(reader.follow(until="fairtrial plan"))
    for page in "README.md", "docs/report.md":
        [shown] = [text for _, text in manual.blocks(page) if "W/L/T" in text]
        lines = [one_line(line) for line in shown.splitlines() if not line.startswith("$")]
        assert [line for line in lines if line not in printed] == []
    aside("run --model sim --limit 2 --trials 2 --out runs/first")
    assert "going by the pilot" in reader.follow()


def designs(reader):
    configure("sample = 2\ntrials = 1\n")
    printed = one_line(reader.follow())
    assert "came from runs/first" in printed
    assert "with every other factor on half of the time" in printed


def results(reader):
    write_two_jobs()
    aside("run --model sim --only off-by-one --trials 1 --out RUN")
    assert "paging.py" in reader.follow()
    assert json.loads(Path("predictions.jsonl").read_text())["instance_id"] == "off-by-one"
    reader.save("import fairtrial", "example.py")
    assert reader.shell("python example.py").startswith("full inconclusive -")


def reference(reader):
    reader.save("trials = 5", "own.toml")
    assert "x 5 trials" in aside("plan --config own.toml")


def cluster(reader):
    reader.save("[kubernetes]", "fairtrial.toml")
    assert Request.of().backend_table("kubernetes").namespace == "trials"
    values = yaml.safe_load(reader.example("apiKeysSecret"))
    assert values.keys() <= yaml.safe_load((ROOT / "helm/values.yaml").read_text()).keys()
    assert parse(["run", *map(str, values["run"]["arguments"])]).run.jobs == 200


def readme(reader):
    write_two_jobs()
    assert "is better than" in reader.follow()


WALKS = {
    f"docs/{walk.__name__.replace('_', '-')}.md": walk
    for walk in (
        first_run,
        tasks,
        swe_bench,
        audit,
        mining,
        variants,
        models,
        outside_agents,
        plugins,
        building_a_suite,
        gate,
        report,
        designs,
        results,
        reference,
        cluster,
    )
}
WALKS["README.md"] = readme


@pytest.mark.isolated
@pytest.mark.parametrize("page", [page for page in PAGES if manual.blocks(page)])
def test_a_pages_examples_run(page, tmp_path, monkeypatch, shared_cache):  # noqa: F811
    monkeypatch.chdir(tmp_path)
    configure(CONFIG)
    # At this address a page's model gets Chat Completions, which OpenAI itself would refuse.
    with MockModel(stand_in_model, strict=False) as model:
        # Whatever a page comes to say, it reaches no provider, hub or cluster.
        env = {"OPENAI_BASE_URL": model.url, "ANTHROPIC_BASE_URL": model.url}
        env |= {"OPENAI_API_KEY": "", "ANTHROPIC_API_KEY": ""}
        env |= {"HF_HUB_OFFLINE": "1", "KUBECONFIG": os.devnull}
        env |= {"USER": "reader", "GITHUB_STEP_SUMMARY": "summary.md"}
        env |= {"FAIRTRIAL_CACHE_DIR": str(shared_cache)}
        for name, value in env.items():
            monkeypatch.setenv(name, value)
        reader = manual.Reader(page, listing)
        WALKS.get(page, manual.Reader.follow)(reader)
    assert (reader.left, reader.unused) == ([], [])


def parse(words):
    """The settings that `fairtrial` would start its work with."""
    command = typer.main.get_command(build_app())
    while hasattr(command, "commands"):
        command, words = command.commands[words[0]], words[1:]
    given = command.make_context("fairtrial", words).params
    return Request.of(**{name: given[name] for name in FIELDS if given.get(name)}).options


@pytest.mark.parametrize(
    "command", [c for page in PAGES for c in manual.commands(page) if listing(c)]
)
def test_a_command_that_cannot_run_here_is_understood(command, monkeypatch):
    program, *words = shlex.split(command.removesuffix("..."))
    if words[:1] == ["cases"]:
        assert parse(words)
    elif program == "fairtrial":
        assert parse(words) != Request.of().options
    elif program == "make":
        assert subprocess.run(["make", "-n", *words], cwd=ROOT, capture_output=True).returncode == 0
    elif program == "python":
        monkeypatch.setattr(sys, "argv", words[1:])
        assert import_module(words[1])._options().ip in words
    elif program == "pip":
        project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
        assert words[1] in [".", *(f".[{extra}]" for extra in project["optional-dependencies"])]
    else:
        # Another maker's program: only the checkout's own paths can be checked.
        paths = [word for word in (program, *words) if re.match(r"\.|images/", word)]
        assert [path for path in paths if not (ROOT / path).exists()] == []


def test_nothing_is_listed_that_the_manual_has_lost():
    used = {listing(command) for page in PAGES for command in manual.commands(page)}
    assert (ONLY_PARSED.keys() - used, WALKS.keys() - set(PAGES)) == (set(), set())


def commands(group=None, path=()):
    group = group or typer.main.get_command(build_app())
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, (*path, name))
        else:
            yield " ".join((*path, name)), command


def test_every_command_has_an_example():
    assert [name for name, command in commands() if f"fairtrial {name}" not in command.help] == []


def test_help_has_an_example_and_imports_nothing_heavy(cli):
    done = cli("--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = set(re.findall(r"(?m)\| +(\w+)$", done.stderr))
    assert "Example: fairtrial run" in done.stdout
    assert imported & {"typer", "pydantic", "numpy", "ray", "docker", "git"} == {"typer"}


def test_every_option_in_the_manual_exists():
    known = {name: {o for p in command.params for o in p.opts} for name, command in commands()}
    pattern = rf"fairtrial ({'|'.join(known)})\b([^`#|\n]*)"
    texts = [page.read_text() for page in FILES] + [command.help for _, command in commands()]
    unknown = [
        (name, option)
        for text in texts
        for name, rest in re.findall(pattern, text.replace("\\\n", " "))
        for option in re.findall(r"(?<= )--[\w-]+", re.sub(r"\"[^\"]*\"|'[^']*'", "", rest))
        if option not in known[name] | {"--help"}
    ]
    assert unknown == []


def test_every_link_leads_somewhere():
    broken = []
    for page in FILES:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            file = page.parent / target if target else page
            headings = (
                re.findall(r"(?m)^#+ (.*)", file.read_text()) if anchor and file.exists() else []
            )
            anchors = {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}
            if not file.exists() or (anchor and anchor not in anchors):
                broken.append((page.name, target, anchor))
    assert broken == []
