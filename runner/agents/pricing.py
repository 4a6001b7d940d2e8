"""The most that a session can cost, for the plan."""

from fairtrial.runner.agents.built_in.guards.extras import Review
from fairtrial.runner.agents.built_in.variant import BuiltInVariant
from fairtrial.runner.agents.protocol import Variant
from fairtrial.runner.config.options import SessionLimits
from fairtrial.runner.models.spec import ModelSpec
from fairtrial.runner.models.usage import Usage


def worst_case(variant: Variant, limits: SessionLimits, followups: int = 0) -> Usage:
    """For one session. None stands for unbounded, or for a price that is not known."""
    if not variant.models:
        return Usage(0, 0, cost=0.0)
    calls = None
    if isinstance(variant, BuiltInVariant):
        reviews = Review.MOST * (1 + followups) if "review" in variant.guards else 0
        calls = limits.max_steps + reviews
    cases = [_worst(spec, calls, limits.max_tokens) for spec in variant.models]
    return max(cases, key=lambda usage: (usage.cost is None, usage.cost or 0, usage.tokens))


def _worst(spec: ModelSpec, calls: int | None, max_tokens: int | None) -> Usage:
    """Every prompt fills the context and misses the cache, and every reply is of full length."""
    reply = spec.longest_reply
    if max_tokens is not None and (calls is None or max_tokens < calls * spec.context):
        # A call is admitted if its prompt fits, so the last reply can overshoot.
        total = max_tokens + reply
        completion = total if calls is None else min(total, calls * reply)
        prompt = total - completion
    elif calls is not None:
        prompt, completion = calls * spec.context, calls * reply
    else:
        return Usage(None, None)
    # Priced call by call, since some rates rise with the length of a prompt.
    parts = max(1, -(-prompt // spec.context))
    each_prompt, each_completion = -(-prompt // parts), -(-completion // parts)
    each = spec.uncached(each_prompt, each_completion).cost
    return Usage(prompt, completion, cost=None if each is None else each * parts)
