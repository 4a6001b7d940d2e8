"""A server that takes a request and then says nothing holds nobody for ever."""

import json
import socket
import threading
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingUnixStreamServer

import pytest

from fairtrial.errors import InfrastructureError, Outage
from fairtrial.images import docker_layers, engine
from fairtrial.suites import mirrors


class StallsOnAPull(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200 if self.path.endswith("/version") else 404)
        self.end_headers()
        self.wfile.write(json.dumps({"ApiVersion": "1.41", "message": "no such image"}).encode())

    def do_POST(self):
        self.rfile.read()

    def log_message(self, *arguments):
        pass


def test_a_pull_from_a_frozen_engine_is_an_outage(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("e")
    monkeypatch.setenv("DOCKER_HOST", f"unix://{folder}/s")
    monkeypatch.setenv("DOCKER_CONFIG", str(folder))
    monkeypatch.setattr(engine, "_SILENCES", 0.002)
    monkeypatch.setattr(docker_layers, "PULL_ATTEMPTS", 1)
    with ThreadingUnixStreamServer(f"{folder}/s", StallsOnAPull) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        with pytest.raises(InfrastructureError, match=r"pulling .* timed out"):
            docker_layers.DockerLayers(folder).outside("registry.invalid/image")
        server.shutdown()


def test_a_repository_that_stalls_is_out_of_reach(tmp_path, monkeypatch):
    monkeypatch.setattr(mirrors, "STALL_SECONDS", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"http://127.0.0.1:{silent.getsockname()[1]}/{{name}}"
        with pytest.raises(Outage, match="too slow"):
            mirrors.Mirrors(tmp_path, address).holding("acme/calc", "f" * 40)
