"""Pushing to a real registry on loopback, and running from it."""

import shutil
import socket
import subprocess

import pytest
from projects import FILES, diff, make_repository, offline_options, row, write_lines
from tools import require_program
from waiting import eventually

from fairtrial.errors import InputError
from fairtrial.images.environment import Image
from fairtrial.images.layers import Layer
from fairtrial.images.registry import checked_registry, published_name
from fairtrial.runner.store.folder import RunFolder


@pytest.fixture
def registry(tmp_path):
    require_program("docker-registry")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    config = tmp_path / "registry.yml"
    storage = f"storage: {{filesystem: {{rootdirectory: {tmp_path}/blobs}}}}"
    config.write_text(f"version: 0.1\n{storage}\nhttp: {{addr: '127.0.0.1:{port}'}}\n")

    def listens():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(["docker-registry", "serve", config], **quiet) as server:
        try:
            eventually(listens)
            yield f"127.0.0.1:{port}/team"
        finally:
            server.kill()


def states(done):
    return [line.replace(":", " ").split()[:2] for line in done.stdout.splitlines()]


@pytest.mark.docker
def test_what_passes_the_screen_is_pushed_once_and_run_by_digest(cli, tmp_path, registry):
    base = make_repository(tmp_path)
    other = make_repository(tmp_path, "other", FILES | {"other": ""})
    # The install works only as of a date, so the image of the second try is the one to push.
    install = ["--install", '[ -n "$UV_EXCLUDE_NEWER" ]']
    rows = [
        row(base, "dated", created_at="2024-01-02T00:00:00Z"),
        row(other, "unsolved", repo="acme/other", patch=diff(FILES, {"x": "x\n"})),
    ]
    options = ["--suite", write_lines(tmp_path / "rows.jsonl", rows)]
    options += [*offline_options(tmp_path)[:-2], *install]

    first = cli("images", "build", *options, "--push", registry)
    assert states(first) == [["pushed", "base"], ["pushed", "dated"], ["bad", "unsolved"]], first
    assert first.returncode == 1
    assert first.stdout.splitlines()[1].endswith(" as of 2024-01-02")
    pinned = first.stdout.splitlines()[1].split()[2]
    assert pinned.startswith(f"{registry}/fairtrial@sha256:")

    # From here on there is nothing to build from.
    shutil.rmtree(tmp_path / "calc")
    options += ["--cache-dir", "elsewhere"]
    again = cli("images", "build", *options, "--only", "dated", "--push", registry)
    assert (states(again), again.returncode) == ([["present", "base"], ["present", "dated"]], 0)
    try:
        run = ["--variants", "gold", "--trials", 1, "--sandbox", "docker", "--out", "run"]
        done = cli("run", *options, *run, "--registry", registry)
        assert done.returncode == 0, done.stderr
        assert pinned in cli("images", "list", "--cache-dir", "elsewhere").stdout
    finally:
        subprocess.run(["docker", "rmi", pinned], capture_output=True, check=False)
    folder = RunFolder(tmp_path / "run")
    results = {each.task: each for each in folder.rows}
    assert results["dated"].outcome == "pass"
    assert results["unsolved"].outcome == "excluded"
    assert f"images build --push {registry}" in results["unsolved"].reason


def test_a_layer_has_one_name_whatever_id_a_runtime_gives_the_image_under_it():
    def name(ref, identity):
        return published_name(Layer("instance", Layer("packages", Image(ref, identity))), "r.test")

    assert (
        name("python:3", "sha256:1") == name("python:3", "sha256:2") != name("python:2", "sha256:1")
    )


@pytest.mark.parametrize("text", ["https://r.test", "r.test/Team", "r.test/a:tag", "a b", "/"])
def test_a_registry_that_is_no_registry_is_refused(text):
    with pytest.raises(InputError, match="expected a registry"):
        checked_registry(text)
