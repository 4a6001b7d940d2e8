"""A node's actor: a worker, and one ordered stream of messages back to the driver.

Charges, work and results share the stream, so a session's arrive in the order they happened.
"""

import pickle
import threading
import traceback
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial

import fairtrial
from fairtrial.errors import FairtrialError, RunStopped
from fairtrial.runner.models.budget import CallRequest
from fairtrial.runner.models.replay import PaidReply
from fairtrial.runner.models.usage import Usage
from fairtrial.runner.session import Work
from fairtrial.runner.store.rows import SessionKey
from fairtrial.runner.worker.jobs import Job, JobResult
from fairtrial.runner.worker.worker import Worker
from fairtrial.threads import in_background

# Unless a limit depends on them, charges are sent in batches, at most this long apart.
_CHARGE_SECONDS = 0.1
_IDLE_SECONDS = 5.0


@dataclass(frozen=True)
class Charge:
    session: SessionKey
    usage: Usage


@dataclass(frozen=True)
class CallEnded:
    request: CallRequest
    status: int


@dataclass(frozen=True)
class Done:
    number: int
    outcome: JobResult | Exception


Message = CallRequest | Charge | CallEnded | PaidReply | Work | Done


class Outbox:
    def __init__(self) -> None:
        self._messages: list[Message] = []
        self._urgent = False
        self._changed = threading.Condition()

    def put(self, message: Message, *, urgent: bool = True) -> None:
        with self._changed:
            self._messages.append(message)
            self._urgent |= urgent
            if urgent or len(self._messages) == 1:
                self._changed.notify_all()

    def take(self, wait: float) -> list[Message]:
        with self._changed:
            self._changed.wait_for(lambda: self._messages, wait)
            self._changed.wait_for(lambda: self._urgent, min(wait, _CHARGE_SECONDS))
            taken, self._messages, self._urgent = self._messages, [], False
            return taken


class RelayedAccount:
    """Stands in for the driver's account, which it asks only if calls are paid or paced."""

    def __init__(self, outbox: Outbox, *, limited: bool) -> None:
        self._outbox, self._limited = outbox, limited
        self._waiting: dict[int, Future[str | None]] = {}
        self.stopped = False

    def admit(self, request: CallRequest) -> None:
        refusal = "the run is ending" if self.stopped else None
        if self._limited and not refusal:
            answer = self._waiting[request.id] = Future()
            self._outbox.put(request)
            refusal = answer.result()
        if refusal:
            raise RunStopped(refusal)

    def answer(self, request_id: int, refusal: str | None) -> None:
        self._waiting.pop(request_id).set_result(refusal)

    def release(self, request: CallRequest, status: int) -> None:
        if self._limited:
            self._outbox.put(CallEnded(request, status))

    def charge(self, session: SessionKey, usage: Usage) -> None:
        self._outbox.put(Charge(session, usage), urgent=self._limited)


class NodeActor:
    def version(self) -> str:
        return fairtrial.__version__

    def start(self, pickled: bytes) -> Mapping[str, str] | FairtrialError:
        assignment, limited = pickle.loads(pickled)
        self._outbox = Outbox()
        self._account = RelayedAccount(self._outbox, limited=limited)
        try:
            self._worker = Worker(assignment, self._account, self._outbox.put)
            return self._worker.preparer.backend.describe()
        except FairtrialError as error:
            return error

    def begin(self, pickled: bytes) -> None:
        try:
            for number, job in pickle.loads(pickled):
                in_background(partial(self._do, number, job))
        except Exception:
            # The driver does not await this call. It sees the stream end, and gives the node up.
            self.close()
            raise

    def answer(self, request_id: int, refusal: str | None) -> None:
        self._account.answer(request_id, refusal)

    def collect(self) -> bytes:
        return pickle.dumps(self._outbox.take(_IDLE_SECONDS))

    def close(self) -> FairtrialError | None:
        self._account.stopped = True
        try:
            self._worker.preparer.close()
        except FairtrialError as error:
            return error
        finally:
            # No job has this number. It ends the stream, after the last charge.
            self._outbox.put(Done(-1, RunStopped()))
        return None

    def _do(self, number: int, job: Job) -> None:
        try:
            self._outbox.put(Done(number, self._worker.handle(job)))
        except BaseException as error:
            self._outbox.put(Done(number, _portable(error)))


def _portable(error: BaseException) -> Exception:
    """A plugin's error may not unpickle, and no traceback travels by itself."""
    if isinstance(error, FairtrialError) and type(error).__module__.startswith("fairtrial."):
        return error
    plain = RuntimeError(repr(error))
    plain.add_note("".join(traceback.format_exception(error)))
    return plain
