"""The worker's connections to a model server."""

import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from agent_sessions import FINISH, play
from mock_model import MockModel

from fairtrial.errors import RunStopped
from fairtrial.runner.models import http_call, meter


class CountingModel(MockModel):
    connections = 0

    def get_request(self):
        self.connections += 1
        return super().get_request()


def test_many_sessions_at_once_keep_their_connections():
    # The SDKs' own pools keep a hundred.
    sessions = 120
    everyone = threading.Barrier(sessions, timeout=60)

    def once_all_have_asked(request):
        everyone.wait()
        return FINISH

    def session(_):
        return play("baseline", None, model="openai/mock", base_url=server.url).ending.stop

    with CountingModel(once_all_have_asked) as server, ThreadPoolExecutor(sessions) as pool:
        for _ in range(2):
            assert set(pool.map(session, range(sessions))) == {"finished"}
    assert (server.served, server.connections) == (2 * sessions, sessions)


@pytest.mark.parametrize("model", ["openai/mock", "anthropic/mock"])
def test_only_a_server_with_a_trusted_certificate_is_called(tmp_path, monkeypatch, model):
    monkeypatch.setattr(meter, "FIRST_PAUSE", 0)
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=mock"
    names = ["-addext", "subjectAltName=IP:127.0.0.1"]
    files = ["-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), *names, *files], check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)

    def stop_over_tls():
        server = MockModel([FINISH])
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        url = server.url.replace("http:", "https:")
        try:
            with server:
                return play("baseline", None, model=model, base_url=url).ending.stop
        finally:
            http_call.tls_context.cache_clear()
            http_call._clients._idle.clear()

    with pytest.raises(RunStopped, match="CERTIFICATE_VERIFY_FAILED"):
        stop_over_tls()
    monkeypatch.setenv("SSL_CERT_FILE", str(certificate))
    assert stop_over_tls() == "finished"
