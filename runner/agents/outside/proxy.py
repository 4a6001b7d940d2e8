"""The metering proxy: an outside agent's only way to a model."""

import json
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from fairtrial.awake import awake_time
from fairtrial.errors import FairtrialError
from fairtrial.runner.agents.ablation.watch import TextWatch
from fairtrial.runner.agents.outside import policy
from fairtrial.runner.agents.outside.environment import model_variables, proxy_variables
from fairtrial.runner.agents.outside.forwarding import STREAM_LINGER_SECONDS, ForwardedCall
from fairtrial.runner.agents.outside.outcomes import CallOutcomes
from fairtrial.runner.agents.outside.relay import Exchange, Relay
from fairtrial.runner.agents.outside.routing import Routing
from fairtrial.runner.agents.outside.transcript import Transcript
from fairtrial.runner.models.budget import Budget
from fairtrial.runner.models.conversation import Halt
from fairtrial.runner.models.faults import Fault
from fairtrial.runner.models.meter import INJECTED_WAIT, Abandoned, Meter
from fairtrial.runner.models.wire import FORMATS
from fairtrial.runner.models.wire.format import MISSHAPEN, Json, WireFormat
from fairtrial.runner.sandbox.protocol import Sandbox
from fairtrial.runner.store.trace import Trace

# How long a silent call that the agent left behind is given to end, so that it can be counted.
LINGER_SECONDS = 3.0
# An agent that ends sooner than this after its last call was not waiting for the answer.
_WAITING_SECONDS = 0.4
# The seconds that an agent has to end by itself once its calls are refused.
_GRACE_SECONDS = 2.0
_WATCH_SECONDS = 0.5

_APIS = {f"/v1{api.path}": api for api in FORMATS.values()}
_FINAL = {"x-should-retry": "false"}


def _error(message: str, kind: str = "invalid_request_error") -> bytes:
    """An error that the clients of all three APIs can read."""
    error = {"type": kind, "message": f"fairtrial: {message}"}
    return json.dumps({"type": "error", "error": error}).encode()


class Proxy:
    def __init__(
        self,
        routing: Routing,
        budget: Budget,
        trace: Trace,
        watch: TextWatch,
        chaos: Callable[[], bool] | None,
    ) -> None:
        self._routing, self._key = routing, routing.main.key()
        self._meter, self._trace, self._watch, self._chaos = Meter(budget), trace, watch, chaos
        self._transcript = Transcript(budget, trace)
        self._outcomes = CallOutcomes()
        self._relay: Relay | None = None
        self._knows_main = routing.required
        self._open: dict[Exchange, ForwardedCall] = {}
        self._latest: Exchange | None = None
        self._run_error: FairtrialError | None = None
        self._over = threading.Event()
        self.stopped = False
        # The limit that the agent reached, if it reached one.
        self.stop_reason: str | None = None

    @property
    def fault(self) -> Fault | None:
        """What the agent's last call met, if it never got a reply after that."""
        fault, main = self._outcomes.last_fault, self._routing.main
        return fault and fault.at(main.name, main.key_variable)

    def serve(self, sandbox: Sandbox, python: str) -> dict[str, str]:
        """Starts the relay. Returns the variables by which an agent finds it."""
        relay = self._relay = Relay(sandbox, python, self._handle, self._client_left)
        threading.Thread(target=self._keep_time, args=[sandbox, relay], daemon=True).start()
        address = f"http://127.0.0.1:{self._relay.port}"
        return proxy_variables(address) | model_variables(self._routing.main)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._relay is None:
            return
        self._over.set()
        ended = awake_time()
        left = self._relay.unfinished(LINGER_SECONDS, STREAM_LINGER_SECONDS)
        self._relay.close()
        self._transcript.close()
        for exchange in left:
            if call := self._open.get(exchange):
                call.abandon()
                if ended - exchange.last_heard > _WAITING_SECONDS:
                    self._went_unanswered(exchange, call)
        if self._run_error:
            raise self._run_error

    def _keep_time(self, sandbox: Sandbox, relay: Relay) -> None:
        """Ends the agent by the session's clock, which stops while a call is held."""
        budget = self._meter.budget
        while not self._over.wait(min(_WATCH_SECONDS, max(budget.seconds_left, 0.05))):
            calls = list(self._open.items())
            for _, call in calls:
                call.keep_alive()
            # A silent call may yet fail, and its time is then given back.
            if budget.seconds_left <= 0 and not any(_undecided(*each) for each in calls):
                self.stop_reason, self.stopped = self.stop_reason or "time", True
                relay.stop_agent(after=0)
                break
        if not self._over.wait(5 * _GRACE_SECONDS):
            sandbox.interrupt("it could not be stopped at its time limit")

    def _client_left(self, exchange: Exchange) -> None:
        call, silence = self._open.get(exchange), awake_time() - exchange.last_heard
        if call and silence > (_WAITING_SECONDS if call.held else LINGER_SECONDS):
            self._went_unanswered(exchange, call)

    def _went_unanswered(self, exchange: Exchange, call: ForwardedCall) -> None:
        if exchange is self._latest and not self.stopped:
            silence = awake_time() - exchange.last_heard
            self._outcomes.failed(call.api, Fault(0, f"no answer in {silence:.0f} s"))

    def _handle(self, exchange: Exchange) -> None:
        path = "/v1" + exchange.head.path.partition("?")[0].rstrip("/").removeprefix("/v1")
        if (exchange.head.method, path) == ("GET", "/v1/models"):
            listed = [{"id": self._routing.main.id, "object": "model"}]
            exchange.answer(200, json.dumps({"object": "list", "data": listed}).encode())
        elif exchange.head.method != "POST" or path not in _APIS:
            exchange.answer(404, _error(f"only POST to {', '.join(_APIS)} is served"), _FINAL)
        elif self.stopped:
            exchange.answer(402, _error("the session is over"), _FINAL)
        elif request := self._admissible(_APIS[path], exchange):
            try:
                self._call(_APIS[path], request, exchange)
            finally:
                self._open.pop(exchange, None)

    def _admissible(self, api: WireFormat, exchange: Exchange) -> Json | None:
        """The request, unless it has been answered with a refusal."""
        try:
            request: Json = json.loads(exchange.body)
            refused = policy.forbidden(api, request) if request else "an empty request"
        except MISSHAPEN:
            refused = "a body that is not this API's JSON"
        if refused:
            self._trace.record("guard", name="proxy", text=f"Refused {refused}.")
            exchange.answer(400, _error(f"refused {refused}"), _FINAL)
            return None
        if self._chaos and self._chaos():
            wait = {"retry-after": "1", "retry-after-ms": f"{INJECTED_WAIT * 1000:.0f}"}
            exchange.answer(429, _error("rate limited", "rate_limit_error"), wait)
            return None
        with suppress(*MISSHAPEN):
            self._transcript.add_results(api.results(request))
        return request

    def _call(self, api: WireFormat, request: Json, exchange: Exchange) -> None:
        main, asked = self._routing.main, request.get("model")
        self._knows_main |= asked == main.id
        spec = self._routing.model_for(asked, knows_main=self._knows_main)
        call = ForwardedCall(api, request, exchange, spec, self._key, self._meter, spec is not main)
        self._open[exchange] = call
        self._latest = self._latest if call.side else exchange
        try:
            reply, tokens = call.make()
        except Fault as fault:
            self._failed(call, fault)
        except Abandoned:
            pass
        except Halt as halt:
            self.stop_reason = halt.stop
            self._stop(call, Fault(402, _error(f"the session is out of {halt.stop}").decode()))
        except FairtrialError as error:
            self._run_error = error
            self._stop(call, Fault(402, _error("the model cannot be reached").decode()))
        else:
            if not (call.side or exchange.gone):
                self._outcomes.served(api)
            if self._watch.waiting:
                self._watch.see(json.dumps(request, ensure_ascii=False))
            self._transcript.add_reply(reply, tokens)
            call.deliver()

    def _failed(self, call: ForwardedCall, fault: Fault) -> None:
        self._trace.record("guard", name="provider", text=str(fault))
        if call.padded and fault.agents_own:
            # The agent cannot be shown the status now, so it has had no chance to recover.
            fault = Fault(0, f"a held call was turned down: {fault}")
            fault.delivered = True
        if not call.side:
            self._outcomes.failed(call.api, fault)
        # Agents get over some faults: they retry a stream, drop an option, or try another API.
        lasting = not fault.delivered and (fault.transient or (fault.fatal and fault.status != 404))
        if lasting and not call.side and self._outcomes.depends_on(call.api):
            self._stop(call, fault)
        else:
            call.deliver_fault(fault)

    def _stop(self, call: ForwardedCall, fault: Fault) -> None:
        self.stopped = True
        call.deliver_fault(fault, _FINAL)
        if self._relay:
            self._relay.stop_agent(after=_GRACE_SECONDS)


def _undecided(exchange: Exchange, call: ForwardedCall) -> bool:
    silent = not exchange.begun or awake_time() - exchange.last_heard > LINGER_SECONDS
    return silent and not (call.side or exchange.gone)
