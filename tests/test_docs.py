"""The manual's commands run, and its links and options exist."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer

from fairtrial.runner.cli.app import build_app
from fairtrial.runner.config import load_recipes_for, load_settings

ROOT = Path(__file__).parent.parent
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / page).read_text())


def commands(group=None, path=()):
    group = group or typer.main.get_command(build_app())
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, (*path, name))
        else:
            yield " ".join((*path, name)), command


@pytest.mark.isolated
@pytest.mark.parametrize("page", ["docs/first-run.md", "docs/tasks.md"])
def test_a_pages_commands_run(page, tmp_path):
    (tmp_path / "fairtrial.toml").write_text('sandbox = "local"')
    (tmp_path / "tasks").mkdir()
    for task in blocks(page, "json"):
        (tmp_path / "tasks/greet.json").write_text(task)
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    script = "".join(blocks(page, "sh"))
    done = subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=env, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    assert b"inconclusive" in done.stdout


def test_the_sample_files_load(tmp_path):
    (tmp_path / "recipes.toml").write_text(*blocks("docs/tasks.md", "toml"))
    (tmp_path / "config.toml").write_text(*blocks("docs/reference.md", "toml"))
    settings = load_settings(tmp_path / "config.toml", recipes=tmp_path / "recipes.toml")
    assert (settings.timeout, bool(load_recipes_for(settings))) == (1200, True)


def test_every_command_has_an_example():
    assert [name for name, command in commands() if f"fairtrial {name}" not in command.help] == []


def test_every_option_in_the_manual_exists():
    known = {name: {o for p in command.params for o in p.opts} for name, command in commands()}
    pattern = rf"fairtrial ({'|'.join(known)})\b([^`#|\n]*)"
    texts = [page.read_text() for page in PAGES] + [command.help for _, command in commands()]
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
    for page in PAGES:
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            file = page.parent / target if target else page
            headings = (
                re.findall(r"(?m)^#+ (.*)", file.read_text()) if anchor and file.exists() else []
            )
            anchors = {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}
            if not file.exists() or (anchor and anchor not in anchors):
                broken.append((page.name, target, anchor))
    assert broken == []
