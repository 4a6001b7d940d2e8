"""Model calls that are made outside a run, under the same rate limit and cost cap."""

from fairtrial.runner.agent.models.spec import model_spec
from fairtrial.runner.agent.protocol import Budget
from fairtrial.runner.driving.account import RunAccount
from fairtrial.runner.grading.judges import require_reachable
from fairtrial.runner.settings import Settings
from fairtrial.runner.store.rows import SessionKey
from fairtrial.suites.errors import InputError


def standalone_budget(model: str | None, settings: Settings) -> Budget:
    """Raises InputError if the model lacks its key, or the price that `--max-cost` needs."""
    if model:
        require_reachable(model, settings)
        if (
            settings.max_cost is not None
            and model_spec(model, settings).usage(1, 1, 0).cost is None
        ):
            raise InputError(f'--max-cost: {model} has no price; give one in [prices."{model}"]')
    account = RunAccount(settings.requests_per_minute, settings.max_cost)
    return Budget(SessionKey("", "", 0), account, 1, max_tokens=None, timeout=settings.timeout)
