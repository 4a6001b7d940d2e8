"""Works stored sessions' costs out again, so that one run never holds two prices for a model."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TypeVar

from fairtrial.runner.config.options import ModelOptions
from fairtrial.runner.models.budget import totals
from fairtrial.runner.models.spec import repriced
from fairtrial.runner.models.usage import Usage
from fairtrial.runner.store.folder import RunFolder
from fairtrial.runner.store.manifest import Manifest
from fairtrial.runner.store.rows import Attempt, Row, SessionKey

Priced = TypeVar("Priced", Row, Attempt)

_NOT_STORED = "Sessions from fairtrial 0.2.0 keep their cost, although a price has changed since."


def prices_changed(stored: Manifest, wanted: Manifest) -> bool:
    new_list = stored.price_list not in (None, wanted.price_list)
    tables = ("prices", "models")
    return new_list or any(
        stored.settings.get(name, {}) != wanted.settings[name] for name in tables
    )


@dataclass(frozen=True)
class Repricing:
    run: RunFolder
    models: ModelOptions
    caveats: set[str] = field(default_factory=set)

    def changed(self, sessions: Iterable[Priced]) -> dict[SessionKey, Priced]:
        """The sessions that cost something else at today's prices, with that cost."""
        changed = {}
        for each in (each for each in sessions if each.tokens and not each.simulated):
            ending = (self.run.trace(each.key) or ({},))[-1]
            if "usage" not in ending:
                self.caveats.add(_NOT_STORED)
                continue
            calls = [repriced(Usage(**call), self.models) for call in ending["usage"]]
            if (cost := totals(calls)["cost"]) != each.cost:
                changed[each.key] = each.model_copy(update={"cost": cost})
        return changed
