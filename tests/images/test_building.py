"""Real builds, against a package index and repositories that the tests serve themselves."""

import base64
import io
import json
import os
import secrets
import subprocess
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from docker.utils import parse_repository_tag
from projects import FILES, commit, git, make_repository, offline_options, row, write_lines

import fairtrial
from fairtrial.errors import Outage
from fairtrial.images import docker_layers, engine, workspaces
from fairtrial.images.builder import Builder
from fairtrial.images.docker_layers import DockerLayers
from fairtrial.images.environment import Image
from fairtrial.images.eviction import Eviction
from fairtrial.images.layers import layer_key
from fairtrial.images.recipes import Recipe
from fairtrial.runner.store.folder import RunFolder
from fairtrial.suites.mirrors import Mirrors, MissingCommit
from fairtrial.suites.task import Task

PASSWORD = "index-password-123"
RELEASES = {"1.0": "2022-01-01T00:00:00Z", "2.0": "2025-01-01T00:00:00Z"}


def wheel(version):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("drifting.py", "API = 1\n" if version == "1.0" else "")
        info = f"drifting-{version}.dist-info"
        metadata = f"Metadata-Version: 2.1\nName: drifting\nVersion: {version}\n"
        archive.writestr(f"{info}/METADATA", metadata)
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr(f"{info}/RECORD", "")
    return buffer.getvalue()


class Index(BaseHTTPRequestHandler):
    def do_GET(self):
        if (
            self.headers["Authorization"]
            != f"Basic {base64.b64encode(f'u:{PASSWORD}'.encode()).decode()}"
        ):
            return self.send_error(401)
        files = [
            {"filename": name, "url": f"/files/{name}", "hashes": {}, "upload-time": time}
            for version, time in RELEASES.items()
            for name in [f"drifting-{version}-py3-none-any.whl"]
        ]
        body = json.dumps({"meta": {"api-version": "1.1"}, "name": "drifting", "files": files})
        is_file = self.path.endswith(".whl")
        self.send_response(200)
        self.send_header("Content-Type", "application/vnd.pypi.simple.v1+json")
        self.end_headers()
        return self.wfile.write(wheel(self.path.split("-")[1]) if is_file else body.encode())


@pytest.fixture
def index():
    with ThreadingHTTPServer(("127.0.0.1", 0), Index) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://u:{PASSWORD}@127.0.0.1:{server.server_port}/simple"
        server.shutdown()


@pytest.fixture
def layers(private_cache):
    return DockerLayers(private_cache, os.environ.get("FAIRTRIAL_TEST_NETWORK"))


@pytest.mark.docker
def test_drift_is_undone_by_the_instances_date_and_no_credential_stays(
    cli, tmp_path, index, layers
):
    # The shared layers come from the host's own index; only the instance uses the test's.
    builder = Builder(layers, Mirrors(tmp_path), tmp_path)
    shared = Task(id="t", statement="", repo="r", base_commit="0" * 40)
    recipe = Recipe(python="3.9", packages=("pytest",))
    parent = builder.image(builder.instance_layer(shared, recipe).parent)

    files = FILES | {"conftest.py": "from drifting import API\n"}
    suite = [row(make_repository(tmp_path, files=files), created_at="2023-03-04")]
    install = f"pip install drifting # {secrets.token_hex(4)}"
    before = {image.ref for image in layers.listed()}
    options = [
        *("--suite", write_lines(tmp_path / "s.jsonl", suite), "--sandbox", "docker"),
        *("--repo-url", f"{tmp_path}/{{name}}", "--image", parent.ref, "--install", install),
        *("--build-network", "host"),
    ]
    for name, *rest in [("grade", "--predictions", "gold"), ("run", "--variants", "gold")]:
        done = cli(name, *rest, *options, "--out", name, env={"PIP_INDEX_URL": index})
        assert done.returncode == 0, done.stderr
        run = RunFolder(tmp_path / name)
        record = run.tasks["acme__calc-1"]
        assert ({each.outcome for each in run.rows}, record.as_of) == ({"pass"}, "2024-01-01")

    api = engine.connect()
    assert PASSWORD not in json.dumps(
        [api.inspect_image(record.image_id), api.history(record.image_id)]
    )
    search = ["grep", "-rlsF", PASSWORD, "/opt/fairtrial/private", "/opt/fairtrial/build"]
    search += [
        "/root",
        "/tmp",
        "/etc",
        "/testbed",
        "/opt/fairtrial/python/lib/python3.9/site-packages",
    ]
    container = api.create_container(record.image_id, search, network_disabled=True)
    api.start(container)
    api.wait(container)
    found = api.logs(container)
    api.remove_container(container)
    assert found == b""
    for image in layers.listed():
        if image.ref not in before and api.inspect_image(image.id)["Parent"] == parent.id:
            layers.remove(image)


@pytest.mark.docker
def test_a_task_that_cannot_be_prepared_is_ledgered_for_every_variant(cli, tmp_path):
    base = make_repository(tmp_path)
    broken = make_repository(tmp_path, "broken", FILES | {"refuse": ""})
    rows = [
        row(base),
        row("f" * 40, "no-commit"),
        row(base, "no-repo", repo="acme/absent", base_commit="e" * 40),
        row(broken, "no-install", repo="acme/broken"),
    ]
    options = [*offline_options(tmp_path), "--install", "[ ! -e refuse ] || { echo no; exit 4; }"]
    arguments = ["run", "--suite", write_lines(tmp_path / "s.jsonl", rows), *options]
    done = cli(*arguments, "--variants", "noop,gold", "--trials", 2, "--out", "run")
    assert done.returncode == 0, done.stderr
    report = json.loads(cli("report", "run", "--json").stdout)
    ledger = {each["task"]: (each["stage"], each["variant"]) for each in report["excluded"]}
    assert ledger == {
        "no-commit": ("mirror", None),
        "no-repo": ("mirror", None),
        "no-install": ("install", None),
    }
    assert [(each["tasks"], each["pass_rate"]["value"]) for each in report["variants"]] == [
        (1, 0),
        (1, 1),
    ]
    assert (tmp_path / "run/logs/no-install.log").read_text().endswith("no\n")


@pytest.mark.parametrize("history", [0, 1, 100])
def test_a_checkout_holds_only_ancestors_and_keeps_its_version(tmp_path, history):
    base = make_repository(tmp_path)
    git(tmp_path / "calc", "tag", "-a", "v2", "-m", "later")
    mirror = Mirrors(tmp_path / "cache", f"{tmp_path}/{{name}}").holding("acme/calc", base)
    (checkout := tmp_path / "checkout").mkdir()
    with workspaces.checkout_archive(mirror, base, history) as archive:
        subprocess.run(["tar", "-xf", archive], cwd=checkout, check=True)

    stored = git(checkout, "cat-file", "--batch-all-objects", "--batch-check=%(objectname)").split()
    ancestors = git(tmp_path / "calc", "rev-list", "--objects", "--no-object-names", base).split()
    assert set(stored) == set(ancestors) if history != 1 else set(stored) < set(ancestors)
    assert git(checkout, "for-each-ref", "--format=%(refname:short)").split() == ["main", "v1.0"]
    assert git(checkout, "describe", "--tags", "--dirty").startswith("v1.0")
    assert git(checkout, "status", "--porcelain") + git(checkout, "remote") == ""


def test_a_mirror_is_refreshed_for_a_new_commit_and_never_keeps_its_address(tmp_path):
    base = make_repository(tmp_path)
    template = f"file://{tmp_path}/{{name}}"
    mirror = Mirrors(tmp_path / "cache", template).holding("acme/calc", base)
    assert "file://" not in (mirror / "config").read_text()
    later = commit(tmp_path / "calc", {"new": "x"})
    mirrors = Mirrors(tmp_path / "cache", template)
    assert mirrors.holding("acme/calc", later) == mirror
    with pytest.raises(MissingCommit):
        mirrors.holding("acme/calc", "f" * 40)
    with pytest.raises(Outage) as caught:
        Mirrors(tmp_path / "cache", f"http://u:{PASSWORD}@127.0.0.1:1/{{name}}").holding(
            "a/b", base
        )
    assert PASSWORD not in str(caught.value)


@pytest.mark.docker
def test_eviction_spares_what_is_in_use_and_what_others_brought(layers, monkeypatch):
    base, api = layers.base(), engine.connect()
    theirs = f"someone-elses-{secrets.token_hex(4)}:1"
    api.tag(base.id, *theirs.split(":"))
    built = []
    for _ in range(3):
        key = f"instance-{secrets.token_hex(8)}"
        api.tag(base.id, "fairtrial", key)
        built.append(Image(f"fairtrial:{key}", base.id))
    # Other tests share this engine, so only these three are on offer.
    listed, refs = layers.listed, {image.ref for image in built} | {theirs, base.ref}
    monkeypatch.setattr(layers, "listed", lambda: [i for i in listed() if i.ref in refs])
    busy, idle, new = (layer_key(image.ref) for image in built)
    eviction = Eviction(layers, limit=-1)
    with eviction.using("task"):
        eviction.claim(busy)
        eviction.claim(new)
        eviction.make_room()
    layers.remove(Image(theirs, base.id))
    left = {ref for ref in refs if layers.outside(ref, pull=False)}
    for ref in left - {base.ref}:
        api.remove_image(ref)
    assert left == refs - {f"fairtrial:{idle}"}


@pytest.mark.docker
@pytest.mark.parametrize("form", ["{}", "{}:latest", "docker.io/library/{}", "docker.io/acme/{}:1"])
def test_a_pulled_image_is_evicted_however_its_name_is_written(layers, tmp_path, monkeypatch, form):
    base, ref = layers.base(), form.format(f"pulled-{secrets.token_hex(4)}")
    store = DockerLayers(tmp_path)
    name = parse_repository_tag(ref)
    monkeypatch.setattr(engine, "follow", lambda *_: store.api.tag(base.id, *name))
    pulled, listed = store.outside(ref), store.listed
    monkeypatch.setattr(store, "listed", lambda: [i for i in listed() if "pulled-" in i.ref])
    eviction = Eviction(store, limit=-1)
    with eviction.using("task"):
        eviction.claim(pulled.ref)
        eviction.make_room()
        assert store.outside(ref, pull=False)
    eviction.make_room()
    assert not store.outside(ref, pull=False)


@pytest.mark.docker
def test_a_registry_that_says_to_slow_down_is_retried_and_fails_nobody(tmp_path, monkeypatch):
    asked = []

    class Busy(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_error(200 if self.path == "/v2/" else 429)

        do_HEAD = do_GET

    monkeypatch.setattr(docker_layers, "PULL_ATTEMPTS", 2)
    with ThreadingHTTPServer(("127.0.0.1", 0), Busy) as registry:
        threading.Thread(target=registry.serve_forever, daemon=True).start()
        fields = row("a" * 40, image=f"127.0.0.1:{registry.server_port}/calc:1")
        suite = str(write_lines(tmp_path / "s.jsonl", [fields]))
        with pytest.raises(fairtrial.Incomplete, match=r"429|[Tt]oo ?[Mm]any"):
            fairtrial.run(
                suite=suite, variants="noop", sandbox="docker", out=tmp_path / "run", max_wait=0
            )
        registry.shutdown()
    assert asked.count("/v2/") == 2
    assert {each.outcome for each in fairtrial.load(tmp_path / "run").rows} == {"excluded"}
