"""Proves a model for about a cent: one tool call, and a second request that answers it."""

import json
from collections.abc import Iterator
from dataclasses import dataclass

from fairtrial.errors import InfrastructureError, InputError, RunStopped
from fairtrial.runner.config.options import ModelOptions, SpendingOptions
from fairtrial.runner.driver.account import RunAccount
from fairtrial.runner.models.budget import Budget, totals
from fairtrial.runner.models.clock import Clock
from fairtrial.runner.models.connecting import check_settings, connect
from fairtrial.runner.models.conversation import Halt, Message
from fairtrial.runner.models.meter import Meter
from fairtrial.runner.models.spec import SIMULATED, ModelSpec, model_spec
from fairtrial.runner.models.usage import Usage
from fairtrial.runner.store.rows import SessionKey

_SECONDS = 120
_LONGEST_WAIT = 10
_SYSTEM = "Use the tool when you are asked to. Be brief."
_REQUEST = "Look up the word `trial` with the tool, then tell me what it says."
_RESULT = "a fair test"
_TOOL = {
    "name": "look_up",
    "description": "Give the meaning of a word.",
    "parameters": {
        "type": "object",
        "properties": {"word": {"type": "string"}},
        "required": ["word"],
    },
}


@dataclass(frozen=True)
class Check:
    name: str
    ok: bool
    detail: str
    essential: bool = False


def model_checks(name: str, options: ModelOptions) -> Iterator[Check]:
    if name == SIMULATED:
        raise InputError("--model: the simulated model has no provider to check")
    spec = model_spec(name, options)
    if spec.lacks_key:
        raise InputError(f"{spec.name} needs a key: set {spec.key_variable}")
    check_settings(spec, spec.name)
    key = f"the key in {spec.key_variable}" if spec.key() else "no key of its own"
    yield Check("model", True, f"{spec.id} at {spec.server}, over the {spec.api} API, with {key}")
    account = RunAccount(SpendingOptions(max_wait=_LONGEST_WAIT))
    budget = Budget(SessionKey("", "", 0), account, Clock(_SECONDS))
    try:
        yield from _two_steps(spec, budget)
    except (InfrastructureError, Halt, RunStopped) as error:
        step = 1 + sum(usage.served for usage in budget.usages)
        yield Check(f"call {step}", False, str(error), essential=True)
    if budget.usages:
        cost = totals(budget.usages)["cost"]
        remedy = "unknown; give `prices` in its [models] table, and check that it reports usage"
        yield Check("price", cost is not None, remedy if cost is None else f"${cost:.6f} in all")


def _two_steps(spec: ModelSpec, budget: Budget) -> Iterator[Check]:
    model, messages = connect(spec, Meter(budget)), [Message("user", _REQUEST)]
    for step in (1, 2):
        reply = model.reply(_SYSTEM, messages, [_TOOL])
        settings = [f"{name} {value}" for name, value in reply.used.items() if name != "model"]
        sent = [f"{len(messages)} message{'s' * (step > 1)}", "1 tool", *settings]
        sent += [f"extra_body {json.dumps(spec.table.extra_body)}"] * bool(spec.table.extra_body)
        sent += (f"the header {header}" for header in spec.table.headers)
        yield Check(f"call {step} sent", True, ", ".join(sent))
        said = ", ".join(call.signature for call in reply.calls) or repr(reply.text[:200])
        answer = f"{said} from {reply.used['model']}, ending with {reply.finish}"
        if step == 1 and not reply.calls:
            yield Check("call 1 got", False, f"no tool call, but {answer}", essential=True)
            return
        yield Check(f"call {step} got", True, answer)
        usage = budget.usages[-1]
        yield Check(f"call {step} used", usage.prompt is not None, _counts(usage))
        messages += [reply, *(Message("tool", _RESULT, call_id=call.id) for call in reply.calls)]


def _counts(usage: Usage) -> str:
    if usage.prompt is None:
        return "the server reported no usage"
    parts = [
        f"{usage.prompt} tokens in ({usage.cached or 0} read from the cache, "
        f"{usage.written} written to it)",
        f"{usage.completion} out" + f" ({usage.reasoning} of reasoning)" * bool(usage.reasoning),
    ]
    parts += [f"tier {usage.tier}"] if usage.tier else []
    return ", ".join(parts + ([] if usage.cost is None else [f"${usage.cost:.6f}"]))
