"""Model calls that are made outside a run, under the same cap and rate."""

from fairtrial.errors import InputError
from fairtrial.runner.commands.plan import describe_calls
from fairtrial.runner.commands.request import Request
from fairtrial.runner.driver.account import RunAccount
from fairtrial.runner.models.spec import has_price
from fairtrial.runner.verifiers.judges import Judges, require_reachable


def confirmed_calls(request: Request, model: str, calls: int, characters: int) -> Judges:
    """Asks before it spends. `characters` is the length of the longest prompt."""
    models, spending = request.options.models, request.options.spending
    require_reachable(model, models)
    if spending.max_cost is not None and not has_price(model, models):
        raise InputError(f'--max-cost: {model} has no price; give one in [prices."{model}"]')
    request.watcher.confirm(describe_calls({(model, characters): calls}, request), yes=spending.yes)
    account = RunAccount(spending, say=request.watcher.say)
    return Judges(models, account, request.options.limits.test_timeout)
