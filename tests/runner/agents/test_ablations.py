"""Files, skills, MCP servers, arguments and sources that a variant changes."""

import json
import subprocess
import tarfile
import tomllib
from io import BytesIO
from pathlib import Path

import pytest
from agent_sessions import FINISH, call, play, play_script
from mock_model import MockModel, Say
from projects import FIX, write_task

import fairtrial
from fairtrial.errors import InputError
from fairtrial.runner.agents.ablation.watch import TextWatch
from fairtrial.runner.commands.request import Request

SUPPORT = Path(__file__).parents[2] / "support"
RULE = "Always run the frobnicator before you commit.\n"
TRACKED = "Indent with four spaces, and never with tabs.\n"
SKILL = "---\nname: paging\ndescription: How pages are counted.\n---\nPages are counted from one.\n"
# An agent that shows its model whatever the files in its arguments hold.
SHOW = """import json, os, sys, urllib.request as u
text = "".join(open(path).read() for path in sys.argv[1:] if os.path.isfile(path))
body = json.dumps({"model": "m", "messages": [{"role": "user", "content": text}]}).encode()
u.urlopen(os.environ["OPENAI_BASE_URL"] + "/chat/completions", body).read()
"""


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = {"AGENTS.md": RULE, "skills/paging/SKILL.md": SKILL, "show.py": SHOW}
    files["skills/paging/count.sh"] = "echo counted"
    files["mcp/notes.json"] = json.dumps(
        {"mcpServers": {"notes": {"command": "python3", "args": ["server.py"], "env": {"A": "é"}}}}
    )
    files["mcp/server.py"] = (SUPPORT / "mcp_server.py").read_text()
    for name, text in files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(text)
    Path("skills/paging/count.sh").chmod(0o755)


@pytest.fixture
def sandbox(sandbox_with):
    opened = sandbox_with({"AGENTS.md": TRACKED, "a.txt": "old\n"})
    commit = "git init -q; git add -A; git -c user.name=a -c user.email=a@b commit -qm one"
    opened.exec(commit)
    return opened


def table(command, **more):
    return {"a": {"command": command, "files": {"~/show.py": "show.py"}} | more}


def variant(name, **options):
    options = {"model": "openai/m", "variants": name} | options
    return Request.of(**options).lineup.variants[name]


@pytest.mark.parametrize(("change", "seen"), [("file:AGENTS.md", RULE), ("without:AGENTS.md", "")])
def test_a_tracked_file_is_changed_where_git_does_not_show_it(sandbox, change, seen):
    look = "git status --short; git diff; git stash -q; cat AGENTS.md 2>/dev/null"
    commit = "echo new >a.txt; git add -A; git -c user.name=a -c user.email=a@b commit -qm two"
    played = play(f"agent:a+{change}", sandbox, agents=table(f"{look}; {commit}"))
    assert played.events("output")[0]["text"] == seen
    assert sandbox.read("AGENTS.md").decode() == TRACKED
    assert sandbox.exec("git status --short; git diff --name-only HEAD~").text == "a.txt\n"
    assert sandbox.exec("echo more >>AGENTS.md; git status --short").text == " M AGENTS.md\n"


def test_a_file_goes_to_the_top_unless_its_place_is_given(sandbox):
    for name in ("tries/terse.md", ".mine/settings.json"):
        Path(name).parent.mkdir()
        Path(name).write_text("x")
    changes = "file:tries/terse.md+file:.mine/settings.json+file:AGENTS.md=docs/a [1].md"
    listing = "git status --short; ls terse.md .mine/* docs/*"
    played = play(f"agent:a+{changes}", sandbox, agents=table(listing))
    assert sorted(played.ending.output.splitlines()) == [
        ".mine/settings.json",
        "docs/a [1].md",
        "terse.md",
    ]
    assert sandbox.exec("git status --short --ignored").text == ""


def test_an_agent_that_prefers_another_file_gets_the_text_there_too(sandbox):
    agents = table("cat a.txt", instructions="a.txt")
    assert (
        play("agent:a+file:AGENTS.md", sandbox, agents=agents).ending.output
        == f"old\n\n{RULE}".strip()
    )
    assert sandbox.read("a.txt") == b"old\n"


def test_a_table_can_give_a_folder_with_its_modes_and_remove_a_file(sandbox):
    files = {"~/.mine/skills": "skills/", "AGENTS.md": False}
    agents = table("~/.mine/skills/paging/count.sh; ls", files=files)
    assert play("agent:a", sandbox, agents=agents).ending.output.split() == ["counted", "a.txt"]


@pytest.mark.parametrize("folder", ["skills", "skills/paging"])
@pytest.mark.parametrize(("lines", "loaded"), [(4, False), (5, True)])
def test_a_skill_is_loaded_only_when_its_body_reaches_the_model(sandbox, folder, lines, loaded):
    command = f'head -{lines} "$FAIRTRIAL_SKILLS/paging/SKILL.md" >~/s; python3 -S ~/show.py ~/s'
    played = play_script(f"agent:a+skill:{folder}", sandbox, [Say("Hi")], agents=table(command))
    assert "How pages are counted" in played.shown
    assert played.ending.effects == {f"skill:{folder}": loaded}


@pytest.mark.parametrize(("method", "called"), [("tools/list", False), ("tools/call", True)])
def test_an_mcp_server_comes_with_its_program_and_its_calls_are_noticed(sandbox, method, called):
    client = f"""import json, os, subprocess
server = json.load(open(os.environ["FAIRTRIAL_MCP_FILE"]))["mcpServers"]["notes"]
subprocess.run([server["command"], *server["args"]], input=b'{{"id": 1, "method": "{method}"}}')
"""
    agents = table("python3 -S -c", args=[client])
    played = play("agent:a+mcp:mcp/notes.json", sandbox, agents=agents)
    assert ("42" if called else "lookup") in played.ending.output
    assert played.ending.effects == {"mcp:mcp/notes.json": called}


def test_each_preset_gets_things_where_it_looks():
    def placed(preset):
        changes = variant(f"agent:{preset}+skill:skills+mcp:mcp/notes.json").changes
        return {each.path: each.data for each in changes.placements}

    assert "~/.claude/skills/paging/SKILL.md" in placed("claude-code")
    assert "~/.agents/skills/paging/SKILL.md" in placed("openhands").keys() & placed("codex")
    servers = tomllib.loads(placed("codex")["~/.codex/config.toml"].decode())["mcp_servers"]
    assert (servers["notes"]["command"], servers["notes"]["env"]) == ("bash", {"A": "é"})


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("agent:mini-swe-agent+skill:skills", "this agent has no skills"),
        ("full+mcp:mcp/notes.json", "this agent cannot use MCP servers"),
        ("agent:codex+skill:mcp", "expected a folder with a SKILL.md"),
        ("agent:codex+file:AGENT.md", "AGENT.md: No such file"),
        ("agent:codex+without:../x", "without '..'"),
        ("agent:codex+file:", "expected a path"),
        ("agent:codex+version:1;x", "version: String should match"),
        ("gold+file:AGENTS.md", "gold cannot take file:AGENTS.md"),
    ],
)
def test_a_change_that_cannot_be_made_is_an_error(name, message):
    with pytest.raises(InputError, match=message):
        variant(name)


def test_editing_a_file_makes_another_variant():
    before = variant("full+file:AGENTS.md").definition
    Path("AGENTS.md").write_text("Something else.")
    assert variant("full+file:AGENTS.md").definition != before


@pytest.mark.parametrize(
    ("script", "read"), [([FINISH], False), ([call("read", path="AGENTS.md"), FINISH], True)]
)
def test_the_built_in_agent_is_given_a_file_and_may_never_read_it(sandbox, script, read):
    played = play_script("baseline+file:AGENTS.md", sandbox, script)
    assert played.ending.effects == {"file:AGENTS.md": read}


@pytest.mark.parametrize(
    "text", ['Say "no" to <b>tabs</b> & to C:\\temp, always.', "常に日本語で答えてください。"]
)
def test_text_is_noticed_however_often_it_was_escaped(text):
    for prompt in (text, json.dumps(text, ensure_ascii=False), json.dumps(json.dumps(text))):
        watch = TextWatch("Fix it.")
        watch.add("file", [text.encode()])
        watch.see("something else")
        assert watch.waiting
        watch.see(prompt)
        assert watch.reached == {"file": True}


@pytest.mark.isolated
def test_the_report_says_which_changes_took_effect(tmp_path):
    write_task(
        tmp_path / "tasks",
        files={"calc.py": "def add(a, b):\n    return a - b\n", "NOTES.md": TRACKED},
    )
    reads = table(f"{FIX}; python3 -S ~/show.py AGENTS.md NOTES.md")["a"]
    agents = {"reads": reads, "blind": table(f"{FIX}; python3 -S ~/show.py")["a"]}

    def run(base):
        names = [base, f"{base}+file:AGENTS.md", f"{base}+without:NOTES.md"]
        options = {"cases": "tasks", "trials": 1, "sandbox": "local", "yes": True, "out": base}
        with MockModel([Say("Hi")]) as server:
            model = {"model": "openai/m", "base_url": server.url}
            return fairtrial.run(variants=names, agents=agents, **model, **options)

    results, blind = run("agent:reads"), run("agent:blind").report()
    report = results.report()
    assert [vars(e) for use in report.model_use.values() for e in use.effects.values()] == [
        {"took_effect": 1, "sessions": 1}
    ] * 2
    assert "changes that took effect" in report.text() and "NO EFFECT" not in report.text()
    assert [caveat.split()[:3] for caveat in blind.caveats[:2]] == [
        ["NO", "EFFECT.", f"agent:blind+{change}"]
        for change in ("file:AGENTS.md", "without:NOTES.md")
    ]


def test_arguments_are_added_to_the_command_that_is_extended(sandbox):
    agents = table("printf '%s|'", args=["--one"]) | {
        "b": {"extends": "a", "args": ["two words", 3]}
    }
    assert play("agent:b", sandbox, agents=agents).ending.output == "--one|two words|3|"


def test_a_file_that_is_named_in_keep_is_stored(sandbox):
    agents = table("echo kept >~/log.json", keep=["~/log.json", "missing"])
    (event,) = play("agent:a", sandbox, agents=agents).events("file")
    assert (event["name"], event["text"]) == ("~/log.json", "kept\n")


def test_a_presets_version_is_set_by_a_table_or_by_a_change():
    by_table = variant("agent:codex", agents={"codex": {"version": "0.163.0"}})
    by_change = variant("agent:codex+version:0.163.0")
    assert "openai-codex-cli-bin==0.163.0" in by_table.runtime.install
    assert by_table.definition == by_change.definition != variant("agent:codex").definition


@pytest.fixture
def repository():
    folder = Path("my agent")
    (folder / ".venv").mkdir(parents=True)
    (folder / ".gitignore").write_text(".env\n")
    (folder / ".env").write_text("KEY=secret")

    def git(*words):
        subprocess.run(
            ["git", "-C", folder, "-c", "user.name=a", "-c", "user.email=a@b", *words], check=True
        )

    git("init", "-q")
    for tag, command in (("v1", "true"), ("v2", FIX)):
        (folder / "fix").write_text(f"#!/bin/sh\n{command}\n")
        (folder / "fix").chmod(0o755)
        git("add", "-A")
        git("commit", "-qm", tag)
        git("tag", tag)
    return {"a": {"command": "fix", "source": "my agent", "install": 'cp fix "$PREFIX/bin"'}}


def test_a_source_is_its_files_at_a_revision_without_what_git_ignores(repository):
    def packed(name):
        return variant(name, agents=repository).source

    assert packed("agent:a") == packed("agent:a+version:v2") != packed("agent:a+version:v1")
    assert tarfile.open(fileobj=BytesIO(packed("agent:a"))).getnames() == [".gitignore", "fix"]  # noqa: SIM115
    with pytest.raises(InputError, match="my agent at v3"):
        packed("agent:a+version:v3")
