import json
from pathlib import Path

import pytest
from mock_model import MockModel, Say
from projects import FIX, write_task

from fairtrial import credentials
from fairtrial.credentials import MASK, masked, remember, remember_in, without_secrets

SECRET = "s3cr3t-0123456789abcdef"


@pytest.fixture(autouse=True)
def nothing_known(monkeypatch):
    monkeypatch.setattr(credentials, "_known", frozenset())


@pytest.mark.parametrize(
    "given",
    [
        "https://user:{}@example.org/simple",
        "https://example.org/v1?api-key={}&version=2",
        "pip install --token {} thing",
        "GITHUB_TOKEN={} make",
        "curl -H 'Authorization: Bearer {}' example.org",
        'npm config set //example.org/:_authToken "{}"',
        ["--api-key", "{}"],
    ],
)
def test_a_credential_in_an_address_or_a_command_is_found(given):
    settings = json.loads(json.dumps({"install": given}).replace("{}", SECRET))
    assert SECRET not in str(masked(settings)) and MASK in str(masked(settings))
    remember_in(settings)
    assert without_secrets(f"+ echo {SECRET}".encode()) == f"+ echo {MASK}".encode()


@pytest.mark.parametrize(
    "text",
    ["pytest --key=test_name", "MAX_TOKEN=100000000", "SSH_KEY=/home/a1/.ssh/id", "TOKEN=$TOKEN1"],
)
def test_words_numbers_and_paths_are_left_alone(text):
    remember_in({"env": {"DB_PASSWORD": "postgres"}, "install": text})
    assert masked(text) == without_secrets(text) == text
    assert without_secrets("postgres") == "postgres"


def test_a_secret_is_masked_as_json_and_an_address_spell_it():
    remember('a"b/c0123456789')
    assert without_secrets('a\\"b/c0123456789 a%22b%2Fc0123456789') == f"{MASK} {MASK}"


@pytest.mark.isolated
def test_no_secret_reaches_a_runs_folder_or_the_terminal(cli, tmp_path, monkeypatch):
    names = ("IN_ENV", "IN_SECRETS", "IN_COMMAND", "IN_ADDRESS", "IN_KEY")
    secrets = {name: f"{SECRET}-{name}" for name in names}
    monkeypatch.setenv("MINE", secrets["IN_SECRETS"])
    monkeypatch.setenv("OPENAI_API_KEY", secrets["IN_KEY"])
    leak = f"set -x; {FIX}; echo $MINE $MY_TOKEN | tee leak; true --token {secrets['IN_COMMAND']}"
    (tmp_path / "fairtrial.toml").write_text(
        f'[agents.a]\ncommand = {json.dumps(leak)}\nmodel = "none"\nsecrets = ["MINE"]\n'
        f'env = {{ MY_TOKEN = "{secrets["IN_ENV"]}" }}\n'
    )
    write_task(tmp_path / "tasks")
    words = [
        "run",
        "--cases",
        "tasks",
        "--out",
        "run",
        "--sandbox",
        "local",
        "--trials",
        "1",
        "--yes",
        "--model",
        "openai/m",
    ]
    with MockModel([Say(" ".join(secrets.values()))]) as server:
        address = ["--base-url", f"{server.url}?api-key={secrets['IN_ADDRESS']}"]
        done = cli(*words, *address, "--variants", "agent:a,baseline")
        again = cli(*words, *address, "--regrade")
    assert (done.returncode, again.returncode) == (0, 0), done.stderr + again.stderr
    texts = {path: path.read_bytes() for path in (tmp_path / "run").rglob("*") if path.is_file()}
    texts[Path("terminal")] = (done.stdout + done.stderr).encode()
    assert [path.name for path, text in texts.items() if SECRET.encode() in text] == []
    assert f"+{MASK} {MASK}\n".encode() in next(tmp_path.rglob("patch.diff")).read_bytes()
    assert [row["outcome"] for row in cli_rows(tmp_path) if row["variant"] == "agent:a"] == [
        "pass"
    ] * 2
    assert "give it again" in cli(*words).stderr


def cli_rows(folder):
    return map(json.loads, (folder / "run/rows.jsonl").read_text().splitlines())
