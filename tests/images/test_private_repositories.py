"""A repository behind a password, which is used on the host and kept nowhere."""

import base64
import json
import secrets
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from projects import git, make_repository, offline_options, row, write_lines

from fairtrial.images import engine
from fairtrial.runner.store.folder import RunFolder
from fairtrial.suites.mirrors import Mirrors, MissingCommit, Unreachable

PASSWORD = "repository-password-123"
BASIC = base64.b64encode(f"u:{PASSWORD}".encode()).decode()


class Private(SimpleHTTPRequestHandler):
    def do_GET(self):
        if self.headers["Authorization"] == f"Basic {BASIC}":
            return super().do_GET()
        self.send_response(401)
        self.send_header("WWW-Authenticate", "Basic")
        return self.end_headers()


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The base commit, and the address of its repository with no scheme or password."""
    base = make_repository(tmp_path / "served")
    git(tmp_path / "served/calc", "update-server-info")
    # The user's own credential helper must not be asked for this password, or offered it.
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.delenv("GIT_ASKPASS", raising=False)
    handler = partial(Private, directory=tmp_path / "served")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield base, f"127.0.0.1:{server.server_port}/{{name}}/.git"
        server.shutdown()


def holding_the_password(folder):
    return [
        path
        for path in folder.rglob("*")
        for secret in (PASSWORD, BASIC)
        if secret in path.name or (path.is_file() and secret.encode() in path.read_bytes())
    ]


def test_gits_own_credentials_open_it(tmp_path, served):
    base, address = served
    mirrors = partial(Mirrors, tmp_path / "cache", f"http://{address}")
    with pytest.raises(Unreachable):
        mirrors().holding("acme/calc", base)
    helper = f"!echo username=u; echo password={PASSWORD}; :"
    git(tmp_path, "config", "--file", "gitconfig", "credential.helper", helper)
    assert mirrors().resolve("acme/calc", "v1.1~") == base
    assert holding_the_password(tmp_path / "cache") == []


def test_a_password_in_a_rows_own_address_is_neither_shown_nor_kept(cli, tmp_path, served):
    repo = f"http://u:{PASSWORD}@{served[1].format(name='calc')}"
    suite = write_lines(tmp_path / "s.jsonl", [row("f" * 40, repo=repo)])
    done = cli("audit", "--suite", suite, "--cache-dir", "cache")
    assert ("lacks base_commit" in done.stdout, PASSWORD in done.stdout) == (True, False)
    with pytest.raises(MissingCommit, match=r"^http://127"):
        Mirrors(tmp_path / "cache").holding(repo, "f" * 40)
    assert holding_the_password(tmp_path / "cache") == []


@pytest.mark.docker
def test_a_password_in_the_address_reaches_no_image_log_or_stored_file(cli, tmp_path, served):
    base, address = served
    rows = [
        row(base),
        row("f" * 40, "no-commit"),
        row("e" * 40, "no-repo", repo="acme/absent"),
    ]
    done = cli(
        *("run", "--suite", write_lines(tmp_path / "s.jsonl", rows), *offline_options(tmp_path)),
        # A command of its own, so that the image is built now, from this address.
        *("--repo-url", f"http://u:{PASSWORD}@{address}", "--install", f": {secrets.token_hex(4)}"),
        *("--variants", "gold", "--trials", 1, "--out", "run", "--cache-dir", "cache"),
    )
    assert done.returncode == 0, done.stderr
    run, api = RunFolder(tmp_path / "run"), engine.connect()
    image = run.tasks["acme__calc-1"].image_id
    described = json.dumps([api.inspect_image(image), api.history(image)])
    search = ["grep", "-rlF", "-e", PASSWORD, "-e", BASIC, "/testbed", "/opt/fairtrial"]
    container = api.create_container(
        image, [*search, "/root", "/tmp", "/etc"], network_disabled=True
    )
    api.start(container)
    status, found = api.wait(container)["StatusCode"], api.logs(container)
    api.remove_container(container)
    api.remove_image(image)

    assert sorted(each.stage or each.outcome for each in run.rows) == ["mirror", "mirror", "pass"]
    assert (status, found) == (1, b"")
    assert PASSWORD not in described + done.stdout + done.stderr
    assert holding_the_password(tmp_path) == []
