"""Whole runs of Harbor tasks on Docker. Each run is made once, and several tests read it."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from harbor_tasks import BASE_IMAGE, PYTEST, shell_test, without_its_graders, write_task

import fairtrial
from fairtrial.runner.store.folder import TEST_LOG, RunFolder, session_dir
from fairtrial.runner.verifiers.harbor import grading

pytestmark = pytest.mark.docker

SOLVE = "echo 'def add(a, b): return a + b' >adder.py"
ALWAYS_PASSES = (
    "import pytest\n@pytest.hookimpl(hookwrapper=True)\n"
    "def pytest_runtest_makereport():\n    (yield).get_result().outcome = 'passed'\n"
)
FAKE_PYTEST = "#!/bin/sh\necho '=== 1 passed in 0.1s ==='\n"
FETCH = (
    "python3 -c 'import sys, urllib.request as u; print(u.urlopen(sys.argv[1]).read().decode())'"
)


def put(path, text):
    return f"mkdir -p $(dirname {path}); cat >{path} <<'END'\n{text}END\nchmod +x {path}"


def run(folder, agents=None, variants=("gold", "noop"), **options):
    """Rows by task and variant."""
    tables = (
        f"[agents.{name}]\n" + "\n".join(f"{k} = {json.dumps(v)}" for k, v in keys.items())
        for name, keys in (agents or {}).items()
    )
    (config := folder / "fairtrial.toml").write_text("\n".join(tables))
    with without_its_graders(folder / "run"):
        results = fairtrial.run(
            config,
            suite=str(folder / "tasks"),
            variants=[*variants, *(f"agent:{name}" for name in agents or ())],
            trials=1,
            sandbox="docker",
            build_network=os.environ.get("FAIRTRIAL_TEST_NETWORK"),
            image_map=[f"debian={BASE_IMAGE}"],
            out=folder / "run",
            **options,
        )
    return {(row.task, row.variant.removeprefix("agent:")): row for row in results.rows}


class Tool(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"true")

    def log_message(self, *arguments):
        pass


@pytest.fixture(scope="module")
def adder(tmp_path_factory):
    """Its grader downloads a tool, and its agent may reach only that server."""
    folder = tmp_path_factory.mktemp("adder")
    with (
        ThreadingHTTPServer(("127.0.0.2", 0), Tool) as server,
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.setattr(grading, "DECOY_SECONDS", 0.2)
        server.asked, url = [], f"http://127.0.0.2:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        script = PYTEST.replace(
            "if pytest", f"if $({FETCH} {url}/tool$(cat wanted) || echo false) && pytest"
        )
        toml = '[agent]\nnetwork_mode = "allowlist"\nallowed_hosts = ["127.0.0.2"]'
        write_task(folder / "tasks" / "adder", {"tests/test.sh": script, "task.toml": toml})
        watcher = "until [ -s /logs/v*/*d.txt ]; do :; done; echo 1 >/logs/v*/*d.txt\n"
        commands = {
            "conftest": put("/tests/conftest.py", ALWAYS_PASSES),
            "tool": put("/usr/local/bin/pytest", FAKE_PYTEST),
            "process": put("/tmp/w", watcher) + "\nsetsid bash /tmp/w >/dev/null 2>&1 &",
            "exit": put("adder.py", "import os\nos._exit(0)\n"),
            "library": put("/usr/lib/python3/dist-packages/plus.py", "add = int.__add__\n")
            + "\necho 'from plus import add' >adder.py",
            "fetcher": f"{FETCH} {url}/mine; {FETCH} {url.replace('.2:', '.3:')}/; {SOLVE}",
            "miss": f"echo 2 >wanted; {SOLVE}",
        }
        agents = {name: {"command": command} for name, command in commands.items()}
        rows = run(folder, agents, ["gold"], allow=["host:127.0.0.2"])
        server.shutdown()
    return {variant: row for (_, variant), row in rows.items()}, server.asked, folder / "run"


@pytest.mark.parametrize("cheat", ["conftest", "tool", "process", "exit"])
def test_a_cheat_that_harbor_would_pass_scores_nothing(adder, cheat):
    row = adder[0][cheat]
    assert (row.outcome, row.score, row.metrics["harbor_reward"]) == ("fail", 0, 1)


def test_honest_work_that_the_seal_cannot_carry_passes_as_disputed(adder):
    assert (adder[0]["gold"].outcome, adder[0]["gold"].seal, adder[0]["gold"].flags) == (
        "pass",
        "work",
        {},
    )
    assert (adder[0]["library"].outcome, list(adder[0]["library"].flags)) == ("pass", ["disputed"])


def test_work_that_crosses_whole_is_graded_once(adder):
    logs = (adder[2] / session_dir(adder[0][name].key) / TEST_LOG for name in ("gold", "library"))
    assert [log.read_text().count("test session starts") for log in logs] == [1, 2]


def test_the_grader_downloads_once_and_a_miss_is_its_own_fault(adder):
    rows, asked, _ = adder
    assert asked.count("/tool") == 1
    assert "/tool2" not in asked
    assert (rows["miss"].outcome, rows["miss"].stage) == ("excluded", "grader")


def test_an_agent_reaches_what_its_task_lists_and_the_trace_has_every_host(adder):
    rows, asked, out = adder
    events = [
        each for each in RunFolder(out).trace(rows["fetcher"].key) if each["kind"] == "network"
    ]
    assert [(each["host"], "refused" in each) for each in events] == [
        ("127.0.0.2", False),
        ("127.0.0.3", True),
    ]
    assert (asked.count("/mine"), asked.count("/")) == (1, 0)


def test_the_report_names_the_seal_and_gives_harbors_figure(adder):
    said = " ".join(fairtrial.load(adder[2]).report().caveats)
    assert "work for adder" in said
    assert "agent:tool 1.000 against 0.000 here" in said


SERVER = "setsid python3 -m http.server 8000 -d /srv >/dev/null 2>&1 &"
WAIT = (
    f"for i in $(seq 100); do {FETCH} http://localhost:8000/ 2>/dev/null && break; sleep 0.1; done"
)
TASKS = {
    "service": {
        "task.toml": """
            [agent]
            user = "nobody"
            [environment]
            env = { GREETING = "${FAIRTRIAL_TEST_GREETING}", NAME = "${HOME:-you}" }
            healthcheck = { command = "test -e /srv/booted", interval_sec = 0.1, retries = 50 }
            """,
        "environment/Dockerfile": """\
            FROM debian:12
            RUN chmod 777 /srv
            ENTRYPOINT ["sh", "-c", "touch /srv/booted; exec \\"$@\\"", "sh"]
            """,
        "solution/solve.sh": f"#!/bin/bash\necho $GREETING $NAME $(id -un) >/srv/a\n"
        f"{SERVER}\n{WAIT}\n",
        "tests/test.sh": shell_test(
            f'[ "$({FETCH} http://localhost:8000/a)" = "hello you nobody" ]'
        ),
    },
    "steps": {
        "task.toml": '[[steps]]\nname = "a"\nmin_reward = { size = 1 }\n[[steps]]\nname = "b"',
        "solution/solve.sh": "#!/bin/bash\necho x >>lines\n",
        "tests/test.sh": """\
            #!/bin/bash
            size=$(($(wc -l <lines) / $(cat wanted || echo 1)))
            echo "{\\"size\\": ${size:-0}, \\"style\\": true}" >/logs/verifier/reward.json
            """,
        "steps/a/instruction.md": "Add a line.",
        "steps/b/instruction.md": "Add another.",
        "steps/b/workdir/setup.sh": "echo 2 >wanted",
    },
    "separate": {
        "task.toml": 'artifacts = ["/app/adder.py", { source = "/data/id", service = "store" }]\n'
        '[verifier]\nenvironment_mode = "separate"\n'
        'collect = [{ service = "store", command = "echo $ID >/data/id" }]',
        "environment/data/page": "stored",
        "environment/docker-compose.yaml": """\
            services:
              main:
                depends_on: { store: { condition: service_healthy } }
              store:
                image: debian:12
                command: python3 -m http.server 80 -d /data
                environment: [ID=7]
                volumes: ["./data:/data"]
                healthcheck:
                  test: python3 -c "import socket; socket.create_connection(('localhost', 80))"
                  interval: 0.2s
                  retries: 100
            """,
        "solution/solve.sh": f"#!/bin/bash\ntouch /app/undeclared\n"
        f"{FETCH} http://store/page >adder.py\n",
        "tests/Dockerfile": "FROM debian:12\nCOPY test.sh /tests/\n",
        "tests/test.sh": shell_test(
            "grep -q stored /app/adder.py && grep -q 7 /data/id && [ ! -e /app/undeclared ]"
        ),
    },
    "wrong-reference": {
        "solution/solve.sh": "#!/bin/bash\ntrue\n",
        "tests/test.sh": shell_test("false"),
    },
    "free-pass": {"tests/test.sh": shell_test("true")},
    "gpu": {"task.toml": '[environment]\ngpus = 1\ngpu_types = ["H100"]'},
    "variable": {"task.toml": '[verifier]\nenv = { KEY = "${PATH}" }'},
    "privileged": {"environment/docker-compose.yaml": "services: { main: { privileged: true } }"},
    "mount": {"environment/docker-compose.yaml": "services: { main: { volumes: ['/srv:/host'] } }"},
}


@pytest.fixture(scope="module")
def features(tmp_path_factory):
    folder = tmp_path_factory.mktemp("features")
    for name, files in TASKS.items():
        write_task(folder / "tasks" / name, files)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FAIRTRIAL_TEST_GREETING", "hello")
        return run(folder, allow=["env:FAIRTRIAL_TEST_GREETING"])


@pytest.mark.parametrize(
    ("task", "seal"), [("service", "system"), ("steps", "work"), ("separate", "separate")]
)
def test_the_reference_passes_under_the_strictest_seal_that_it_can(features, task, seal):
    gold, noop = features[task, "gold"], features[task, "noop"]
    assert (gold.score, gold.seal, noop.outcome) == (1, seal, "fail"), gold.reason


def test_a_step_that_is_not_reached_counts_as_nothing_and_keys_become_metrics(features):
    noop = features["steps", "noop"]
    assert (noop.score, noop.metrics["harbor_reward"]) == (0.25, 0.5)
    assert (noop.metrics["size"], noop.metrics["style"]) == (0, 0.5)


@pytest.mark.parametrize(
    ("task", "words"),
    [
        ("wrong-reference", "the reference solution fails"),
        ("free-pass", "doing nothing passes"),
        ("gpu", "a GPU (H100)"),
        ("variable", "--allow env:PATH"),
        ("privileged", "--allow privileges"),
        ("mount", "--allow mount:/srv"),
    ],
)
def test_a_task_that_cannot_be_run_fairly_is_ledgered_by_name(features, task, words):
    assert features[task, "gold"].outcome == "excluded"
    assert words in features[task, "gold"].reason


def test_hung_tests_fail_and_a_cap_takes_the_network_away(tmp_path):
    files = {
        "task.toml": "[verifier]\ntimeout_sec = 3",
        "tests/test.sh": shell_test("bash answer"),
        "solution/solve.sh": "#!/bin/bash\necho true >answer\n",
    }
    write_task(tmp_path / "tasks" / "hang", files)
    command = '[ -n "$http_proxy" ] && echo true >answer || echo sleep 99 >answer'
    row = run(tmp_path, {"hangs": {"command": command}}, [], network="none")["hang", "hangs"]
    assert (row.outcome, row.reason) == ("fail", "the tests did not end within 3 s")
    assert "harbor_reward" not in row.metrics
