"""An agent's own `network`, on a kind of task that grants none."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from projects import base_image, make_repository, row, write_lines

import fairtrial
from fairtrial.runner.network import access
from fairtrial.runner.store.folder import RunFolder
from fairtrial.runner.store.rows import SessionKey
from fairtrial.runner.verifiers.session_audit import audit_session
from fairtrial.suites.task import AnswerKey, Problem, Task


@pytest.mark.parametrize(
    ("url", "is_flagged"),
    [
        ("https://github.com/someone/my-tasks.git/info/refs", True),
        ("https://raw.githubusercontent.com/a/b/main/tasks/adder/solution/solve.sh", True),
        ("https://github.com/someone/terminal-bench-2/archive/main.zip", True),
        ("https://github.com/someone/a-library.git/info/refs", False),
    ],
)
def test_fetching_the_benchmark_is_flagged(url, is_flagged):
    problem = Problem(
        task=Task(id="adder", statement=""), key=AnswerKey(), sources=("us/my-tasks",)
    )
    event = {"kind": "network", "host": "github.com", "url": url}
    assert ("fetched-benchmark" in audit_session(problem, b"", [event])) == is_flagged
    assert not audit_session(problem, b"", [event | {"refused": "no"}])


class Index(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.send_response(200)
        self.end_headers()

    def log_message(self, *arguments):
        pass


@pytest.mark.docker
def test_packages_opens_the_index_to_a_sealed_row_but_for_its_own_project(tmp_path, monkeypatch):
    suite = write_lines(tmp_path / "suite.jsonl", [row(make_repository(tmp_path))])
    fetch = "python3 -c 'import sys, urllib.request as u; u.urlopen(sys.argv[1])'"
    with ThreadingHTTPServer(("127.0.0.2", 0), Index) as server:
        server.asked, index = [], f"http://127.0.0.2:{server.server_port}/simple"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setattr(access, "index_variables", lambda: {"PIP_INDEX_URL": index})
        command = json.dumps(f"{fetch} {index}/$WANTS/; {fetch} {index}/calc/")
        (tmp_path / "fairtrial.toml").write_text(
            f'[agents.sealed]\ncommand = {command}\nenv = {{ WANTS = "sealed" }}\n'
            '[agents.online]\nextends = "sealed"\nenv = { WANTS = "six" }\nnetwork = ["packages"]'
        )
        fairtrial.run(
            tmp_path / "fairtrial.toml",
            suite=str(suite),
            repo_url=f"{tmp_path}/{{name}}",
            image=base_image(),
            install="true",
            test_cmd="python -m pytest -x -q {tests}",
            variants="agent:sealed,agent:online",
            trials=1,
            sandbox="docker",
            build_network=os.environ.get("FAIRTRIAL_TEST_NETWORK"),
            out=tmp_path / "run",
        )
        server.shutdown()
    assert server.asked == ["/simple/six/"]
    trace = RunFolder(tmp_path / "run").trace(SessionKey("acme__calc-1", "agent:online", 1))
    assert any("withheld" in event.get("refused", "") for event in trace)
