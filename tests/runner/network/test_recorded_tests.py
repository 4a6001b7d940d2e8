"""Hidden tests that download are graded on a recording, with no network for a patch."""

import os
import secrets
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from projects import FIX, write_agents, write_task

import fairtrial
from fairtrial.runner.network import grant

pytestmark = pytest.mark.docker

FETCH = "python3 -c 'import sys, urllib.request as u; u.urlopen(sys.argv[1], {data})'"


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.send_response(200)
        self.end_headers()

    do_POST = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(grant, "resolve", lambda host, port: ["127.0.0.1"])
    monkeypatch.setattr(grant, "getproxies", dict)
    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as site:
        site.asked, address = [], f"http://files.test:{site.server_port}"
        threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()

        def with_check(data, agents):
            fetch = f"{FETCH.format(data=data)} {address}/$(cat wants || echo data)"
            check = f"{fetch} && grep -q 'a + b' calc.py # {secrets.token_hex(4)}"
            results = fairtrial.run(
                cases=write_task(tmp_path / "tasks", check=check),
                variants=write_agents(tmp_path, agents),
                trials=1,
                sandbox="docker",
                allow="host:files.test",
                build_network=os.environ.get("FAIRTRIAL_TEST_NETWORK"),
                out="run",
            )
            return {row.variant[6:]: row for row in results.rows}, site.asked

        yield with_check
        site.shutdown()


def test_a_download_is_fetched_once_and_a_patch_reaches_nothing_new(run):
    rows, asked = run(None, {"right": FIX, "idle": "touch x", "reaches": f"{FIX}; echo new >wants"})
    outcomes = {name: row.outcome for name, row in rows.items()}
    assert (outcomes, asked) == ({"right": "pass", "idle": "fail", "reaches": "fail"}, ["/data"])


def test_tests_that_need_a_live_server_are_ledgered_with_the_option_that_grades_them(run):
    rows, _ = run('b"x"', {"right": FIX})
    assert rows["right"].outcome == "excluded"
    assert (
        "needs a live server" in rows["right"].reason
        and "--grading-network" in rows["right"].reason
    )
