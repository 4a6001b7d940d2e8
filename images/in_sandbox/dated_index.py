"""Usage: dated_index.py DAY PID   Serves the package index as it stood at the end of DAY.

Prints its address, and serves until process PID ends. Going through an index governs every pip,
however old, and the build dependencies that pip installs on the side.
"""

import base64
import html
import json
import os
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from socketserver import ThreadingMixIn
from urllib.error import HTTPError
from urllib.parse import unquote, urljoin, urlsplit
from urllib.request import Request, urlopen

try:
    from pip._internal.models.index import PyPI
except ImportError:
    # Without pip there is nobody to serve.
    print()
    sys.exit()

DAY = sys.argv[1]
INDEX = os.environ.get("PIP_INDEX_URL", PyPI.simple_url).rstrip("/")


def links(project: str) -> str:
    page = INDEX + project
    credentials = urlsplit(page).netloc.rpartition("@")[0]
    request = Request(page.replace(credentials + "@", "", 1) if credentials else page)
    request.add_header("Accept", "application/vnd.pypi.simple.v1+json")
    if credentials:
        token = base64.b64encode(unquote(credentials).encode()).decode()
        request.add_unredirected_header("Authorization", "Basic " + token)
    with urlopen(request, timeout=120) as reply:
        files = json.loads(reply.read().decode())["files"]
    # A project that was deleted and uploaded anew has no file as old as its releases.
    first = min([file["upload-time"][:10] for file in files] or [DAY])
    if first > DAY:
        print(
            "%s has no file that old, so it is taken as of %s" % (project, first), file=sys.stderr
        )
    return "".join(
        link(page, file) for file in files if file["upload-time"][:10] <= max(DAY, first)
    )


def link(page: str, file: dict) -> str:
    url = urljoin(page, file["url"])
    if "sha256" in file["hashes"] and "#" not in url:
        url += "#sha256=" + file["hashes"]["sha256"]
    attributes = {"href": url, "data-requires-python": file.get("requires-python")}
    attributes["data-yanked"] = "yanked" if file.get("yanked") else None
    pairs = ['%s="%s"' % (name, html.escape(value)) for name, value in attributes.items() if value]
    return "<a %s>%s</a>\n" % (" ".join(pairs), html.escape(file["filename"]))


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        try:
            body = ("<!DOCTYPE html>\n" + links(self.path)).encode()
        except HTTPError as error:
            self.send_error(error.code)
        except OSError as error:
            print("error: the package index did not answer: %s" % error, file=sys.stderr)
            self.send_error(502)
        except (ValueError, KeyError, TypeError):
            print("error: the package index gives no upload times", file=sys.stderr)
            self.send_error(404)
        else:
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


class Server(ThreadingMixIn, HTTPServer):
    daemon_threads = True


server = Server(("127.0.0.1", 0), Handler)
print("http://127.0.0.1:%d/" % server.server_port, flush=True)
threading.Thread(target=server.serve_forever, daemon=True).start()
while os.path.exists("/proc/" + sys.argv[2]):
    time.sleep(0.2)
