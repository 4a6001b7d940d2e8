"""The proxy, between real clients and this test's own servers. No name is really looked up."""

import socket
import ssl
import threading
from contextlib import ExitStack
from http.client import HTTPConnection, HTTPSConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from random import Random

import pytest
import trustme

from fairtrial.runner.network import grant as grants
from fairtrial.runner.network import tls
from fairtrial.runner.network.grant import Grant, NotGranted
from fairtrial.runner.network.multiplex import Multiplexer
from fairtrial.runner.network.proxy import Gateway
from fairtrial.runner.network.recording import Recording

OWN = ("*.test",)
SITES = trustme.CA()


class Echo(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        self.send_response(200)
        self.end_headers()
        self.wfile.write(f"{self.headers['host'].partition(':')[0]}{self.path}".encode())

    do_POST = do_GET

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    """Every name leads to it, over TLS."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    SITES.issue_cert("index.test", "site.test", "other.test").configure_cert(context)
    monkeypatch.setattr(tls, "client_context", lambda: trusting(SITES.cert_pem.bytes()))
    monkeypatch.setattr(grants, "resolve", lambda host, port: ["127.0.0.1"])
    monkeypatch.setattr(grants, "getproxies", dict)
    with ThreadingHTTPServer(("127.0.0.1", 0), Echo) as listening:
        listening.socket, listening.asked = (
            context.wrap_socket(listening.socket, server_side=True),
            [],
        )
        connect = socket.create_connection
        monkeypatch.setattr(
            socket, "create_connection", lambda *_: connect(listening.server_address)
        )
        threading.Thread(target=listening.serve_forever, args=[0.01], daemon=True).start()
        yield listening
        listening.shutdown()


def trusting(pem):
    return ssl.create_default_context(cadata=pem.decode("ascii", "ignore"))


def fetch(gateway, host, path="/", *, site=None, method="GET"):
    """`site` is the name that TLS asks for, if that is not the host."""
    ours, theirs = socket.socketpair()
    threading.Thread(target=gateway.serve, args=[theirs], daemon=True).start()
    ours.sendall(f"CONNECT {host}:443 HTTP/1.1\r\n\r\n".encode())
    with ours:
        if (status := int(ours.recv(4096).split()[1])) != 200:
            return status, None
        connection = HTTPSConnection(site or host)
        context = trusting(tls.bundle() + SITES.cert_pem.bytes())
        with context.wrap_socket(ours, server_hostname=site or host) as connection.sock:
            HTTPConnection.request(connection, method, path)
            reply = connection.getresponse()
            return reply.status, reply.read().decode()


def test_only_listed_hosts_are_reached_and_every_one_is_noted(server):
    notes = []
    gateway = Gateway(
        Grant.of(["site.test"], OWN), lambda host, _, why: notes.append((host, not why))
    )
    assert fetch(gateway, "site.test", "/a") == (200, "site.test/a")
    assert fetch(gateway, "other.test")[0] == 403
    with pytest.raises(OSError):
        fetch(gateway, "site.test", site="other.test")
    assert notes == [("site.test", True), ("other.test", False), ("other.test", False)]
    assert server.asked == ["/a"]


@pytest.mark.parametrize(
    "address",
    [
        *("127.0.0.1", "10.1.2.3", "172.16.0.1", "192.168.0.1", "100.64.0.1", "169.254.0.9"),
        *("0.0.0.0", "::1", "fd00::1", "fe80::1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "224.0.0.1"),
    ],
)
def test_a_private_address_is_refused_unless_the_user_named_it(monkeypatch, address):
    monkeypatch.setattr(grants, "resolve", lambda host, port: [address])
    monkeypatch.setattr(grants, "getproxies", dict)
    monkeypatch.setattr(socket, "create_connection", lambda where, timeout: where)
    for asked_by_a_task in (["open"], ["site.test"]):
        with pytest.raises(NotGranted, match="private"):
            Grant.of(asked_by_a_task).dial("site.test", 80)
    assert Grant.of(["open"], ["site.test"]).dial("site.test", 80) == (address, 80)


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/simple/my-calc/", 403),
        ("/simple/My_Calc", 403),
        ("/simple/my%2Dcalc/", 403),
        ("/packages/ab/my_calc-2.0-py3-none-any.whl", 403),
        ("/pool/main/p/python3-my-calc_2.0-1_all.deb", 403),
        ("/simple/my-calc-plugin/", 200),
        ("/simple/six/", 200),
    ],
)
def test_an_index_serves_no_release_of_the_project_under_test(server, path, status):
    grant = Grant(packages=True, private=OWN, indexes=("index.test",), withheld=("my.calc",))
    assert fetch(Gateway(grant), "index.test", path)[0] == status
    assert len(server.asked) == (status == 200)


def test_a_cap_of_packages_leaves_only_the_indexes_that_were_granted():
    indexes = {"indexes": ("index.test",)}
    assert Grant(everything=True, **indexes).only_indexes().hosts == ("index.test",)
    assert not Grant(hosts=("site.test",), **indexes).only_indexes()


def test_a_recording_is_replayed_with_no_network_and_lists_what_it_lacks(server, tmp_path):
    recording = Recording(tmp_path)
    recorded = fetch(
        Gateway(Grant.of(["open"], OWN), recording=recording, records=True), "site.test", "/tool"
    )
    recording.save()
    offline = Gateway(Grant(), recording=Recording(tmp_path))
    assert fetch(offline, "site.test", "/tool") == recorded == (200, "site.test/tool")
    assert fetch(offline, "site.test", "/new")[0] == 404
    assert offline.misses == ["https://site.test/new"]
    assert server.asked == ["/tool"]


def test_a_service_is_not_replayed_but_asked_each_time(server, tmp_path):
    recording, grant = Recording(tmp_path), Grant.of(["open"], OWN)
    fetch(Gateway(grant, recording=recording, records=True), "site.test", "/judge", method="POST")
    recording.save()
    later = Gateway(grant, recording=Recording(tmp_path))
    assert fetch(later, "site.test", "/judge", method="POST")[0] == 200
    assert fetch(later, "other.test", "/judge", method="POST")[0] == 404
    assert server.asked == ["/judge", "/judge"]


def test_connections_that_share_a_stream_arrive_whole():
    def echo(target):
        near, far = socket.socketpair()

        def repeat():
            with far:
                while data := far.recv(2**16):
                    far.sendall(data)

        threading.Thread(target=repeat, daemon=True).start()
        return near

    with ExitStack() as stack:
        ends = [stack.enter_context(each) for each in socket.socketpair()]
        sides = [Multiplexer(end.sendall, echo, side) for side, end in enumerate(ends)]
        for side, end in zip(sides, ends, strict=True):
            threading.Thread(target=side.serve, args=[end.makefile("rb").read], daemon=True).start()
        sent, clients = [Random(size).randbytes(size) for size in (0, 1, 70_000, 9_000_000)], []
        for data in sent:
            client, local = socket.socketpair()
            sides[0].attach(local, b"echo")
            clients.append(stack.enter_context(client))

            def send(client=client, data=data):
                client.sendall(data)
                client.shutdown(socket.SHUT_WR)

            threading.Thread(target=send, daemon=True).start()
        assert [client.makefile("rb").read() for client in clients] == sent
        ends[0].shutdown(socket.SHUT_RDWR)
