"""Whether the provider let an outside agent down. The agent's exit status need not show it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from fairtrial.errors import FairtrialError
from fairtrial.runner.agents.outside.relay import Exchange
from fairtrial.runner.models.apis import CHAT, MESSAGES, Api, Json
from fairtrial.runner.models.meter import Fault
from fairtrial.runner.models.provider import Provider


@dataclass
class Health:
    provider: Provider
    called: bool = False
    # An API that the server is known to speak.
    proven: Api | None = None
    # The last sign that it does not speak one.
    unserved: Fault | None = None
    # A stream that was cut, with no good call since.
    cut: Fault | None = None
    fatal: FairtrialError | None = None

    @property
    def control(self) -> tuple[Api, Json]:
        """A request that a working server must answer."""
        api = self.proven or (MESSAGES if self.provider.spec.provider == "anthropic" else CHAT)
        return api, api.smallest_request()

    def raise_any_fault(self, unanswered: Sequence[Exchange]) -> None:
        provider = self.provider
        if self.fatal:
            raise self.fatal
        if self.cut:
            raise provider.outage(self.cut)
        # An agent may try one API and fall back on another. With none served, it had no model.
        if self.unserved and not self.proven:
            raise provider.outage(self.unserved)
        if unanswered and self.called:
            silence = time.monotonic() - min(exchange.last_heard for exchange in unanswered)
            if silence > provider.meter.budget.timeout / 2 or not provider.answers(*self.control):
                raise provider.outage(Fault(0, f"no answer in {silence:.0f} s"))
