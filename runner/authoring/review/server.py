"""Serves the review page on loopback, to whoever holds its address."""

import json
import secrets
import threading
from collections.abc import Mapping
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

from fairtrial.errors import InputError
from fairtrial.runner.authoring.review.desk import CASES, Desk, Item, Reviewer
from fairtrial.runner.authoring.sensitive import without_secrets
from fairtrial.runner.report.html import render

MAX_FORM_BYTES = 16 * 2**20

_TEMPLATES = Path(__file__).parents[1] / "templates"

_HEADERS = {
    "Content-Type": "text/html; charset=utf-8",
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "Content-Security-Policy": "frame-ancestors 'none'; form-action 'self'",
    "X-Content-Type-Options": "nosniff",
}


class ReviewServer(ThreadingHTTPServer):
    """Each answer is written as it is given, so closing the server loses nothing."""

    def __init__(self, reviewer: Reviewer, port: int = 0) -> None:
        self.reviewer, self.token = reviewer, secrets.token_urlsafe(24)
        # The items that have an answer, oldest first, and those that were put off.
        self.answered: list[str] = []
        self.skipped: set[str] = set()
        self.lock, self.finished = threading.Lock(), threading.Event()
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise InputError(f"--port {port}: {error.strerror}") from None

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.server_port}/{self.token}/"

    def page(self, query: Mapping[str, str], error: str | None = None) -> str:
        desk = Desk(self.reviewer)
        queue = query.get("queue") if query.get("queue") in desk.queues else None
        item = self._item(desk, queue, query.get("item"))
        proposal = (
            item and item.proposal and json.dumps(item.proposal, indent=2, ensure_ascii=False)
        )
        return render(
            _TEMPLATES / "review.html",
            script=(_TEMPLATES / "review.js").read_text(),
            name=desk.suite.path.resolve().name,
            option=desk.suite.option,
            by=self.reviewer.name,
            queues={each: desk.progress(each) for each in desk.queues},
            queue=item.queue if item else queue or CASES,
            item=item,
            expected=query.get("expected") or without_secrets(proposal or ""),
            is_editing=bool(error and query.get("mended")),
            can_undo=bool(self.answered),
            skipped=len(self.skipped),
            error=error,
        )

    def act(self, form: Mapping[str, str]) -> dict[str, str]:
        """Returns the query of the page to show next."""
        desk, action, name = Desk(self.reviewer), form.get("action"), form.get("item", "")
        if action == "skip":
            self.skipped.add(name)
        elif action == "unskip":
            self.skipped.clear()
        elif action == "undo" and self.answered:
            name = desk.current_id(self.answered.pop())
            desk.recording(name, None)()
            return {"item": name}
        elif action in ("yes", "no"):
            expected = _json(form.get("expected", "")) if form.get("mended") else None
            desk.recording(name, action == "yes", form.get("reason", ""), expected)()
            self.answered.append(name)
        return {"queue": form.get("queue", "")}

    def _item(self, desk: Desk, queue: str | None, name: str | None) -> Item | None:
        if name:
            try:
                return desk.item(desk.current_id(name))
            except InputError:
                pass
        # When one queue is done, the next one with work takes its place.
        queues = [queue, *desk.queues] if queue else desk.queues
        return next((item for each in queues for item in desk.waiting(each, 1, self.skipped)), None)


def _json(text: str) -> object:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"the expected end state is not valid JSON: {error}") from None


class _Handler(BaseHTTPRequestHandler):
    server: ReviewServer
    timeout = 60

    def do_GET(self) -> None:
        if self._is_admitted():
            self._show(dict(parse_qsl(urlsplit(self.path).query)))

    def do_POST(self) -> None:
        if not self._is_admitted():
            return
        size = self.headers.get("Content-Length", "")
        if not size.isdecimal() or int(size) > MAX_FORM_BYTES:
            self.send_error(HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
            return
        form = dict(parse_qsl(self.rfile.read(int(size)).decode(errors="replace")))
        if form.get("action") == "finish":
            self._send(HTTPStatus.OK, render(_TEMPLATES / "notice.html", text="All is saved."))
            self.server.finished.set()
            return
        try:
            with self.server.lock:
                query = self.server.act(form)
        except InputError as error:
            self._show(form, str(error))
        else:
            self._send(HTTPStatus.SEE_OTHER, "", Location=f"./?{urlencode(query)}")

    def log_message(self, format: str, *args: object) -> None:
        """Every request's line holds the token."""

    def _is_admitted(self) -> bool:
        # Another site can point a name of its own at this address, so the name is checked too.
        is_local = self.headers.get("Host", "").partition(":")[0] in ("127.0.0.1", "localhost")
        path, wanted = self.path.partition("?")[0], f"/{self.server.token}/"
        if is_local and secrets.compare_digest(path.encode(), wanted.encode()):
            return True
        self.send_error(HTTPStatus.FORBIDDEN, "Use the address that the command printed")
        return False

    def _show(self, query: Mapping[str, str], error: str | None = None) -> None:
        try:
            with self.server.lock:
                page = self.server.page(query, error)
        except InputError as broken:
            page = render(_TEMPLATES / "notice.html", text=f"{broken}. Mend that, and reload.")
        self._send(HTTPStatus.OK, page)

    def _send(self, status: HTTPStatus, page: str, **headers: str) -> None:
        body = page.encode(errors="backslashreplace")
        self.send_response(status)
        for name, value in (_HEADERS | headers | {"Content-Length": str(len(body))}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
