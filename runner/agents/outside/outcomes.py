"""Whether an outside agent was left without its model. Its exit status need not show that."""

import threading

from fairtrial.runner.models.faults import Fault
from fairtrial.runner.models.wire.format import WireFormat


class CallOutcomes:
    """Follows the calls to the main model. An agent gets by without its side model."""

    def __init__(self) -> None:
        self._served: set[WireFormat] = set()
        self._faults: list[tuple[WireFormat, Fault]] = []
        self._lock = threading.Lock()

    def served(self, api: WireFormat) -> None:
        with self._lock:
            self._served.add(api)
            self._faults = []

    def failed(self, api: WireFormat, fault: Fault) -> None:
        with self._lock:
            self._faults = [*(each for each in self._faults if each[0] is not api), (api, fault)]

    def depends_on(self, api: WireFormat) -> bool:
        """An agent may try an API that the server lacks, beside one that works."""
        return api in self._served or not self._served

    @property
    def last_fault(self) -> Fault | None:
        """The latest fault since the last reply."""
        faults = [fault for api, fault in self._faults if self.depends_on(api)]
        return faults[-1] if faults else None
