"""Charges a session for each attempt at a call that its provider bills."""

from contextlib import suppress
from dataclasses import replace

from fairtrial.runner.models.conversation import CHARACTERS_PER_TOKEN, Message, estimated_tokens
from fairtrial.runner.models.http_call import HttpCall
from fairtrial.runner.models.meter import Meter
from fairtrial.runner.models.spec import ModelSpec
from fairtrial.runner.models.usage import Usage
from fairtrial.runner.models.wire.format import MISSHAPEN


def charge_reply(
    meter: Meter,
    spec: ModelSpec,
    call: HttpCall,
    reply: Message,
    usage: Usage | None,
    *,
    side: bool = False,
) -> None:
    spec = spec.as_answered_by(str(reply.used["model"]))
    if usage:
        meter.charge(spec.priced(replace(usage, side=side)))
    else:
        meter.charge_unreported(spec.priced(replace(_estimate(call, reply), side=side)))


def charge_lost_call(meter: Meter, spec: ModelSpec, call: HttpCall) -> None:
    """A refused call is free. One that timed out or broke off is billed all the same."""
    reader, begun = call.reader, Message("assistant", "")
    if reader:
        with suppress(*MISSHAPEN):
            begun = reader.api.message(reader.body)
    reported = reader.usage if reader else None
    wrote = begun.text or begun.calls or (reported and (reported.completion or 0) > 1)
    if not call.accepted or (reader and reader.ended and not wrote):
        return
    estimate = _estimate(call, begun)
    usage = reported or estimate
    if reported and reader and not reader.ended:
        # Anthropic reports the prompt as a stream starts, and the completion only as it ends.
        completion = max(reported.completion or 0, estimate.completion or 0)
        usage = replace(reported, completion=completion, estimated=True)
    meter.charge(replace(spec.priced(usage), lost=True))


def _estimate(call: HttpCall, reply: Message) -> Usage:
    prompt = call.request_bytes // CHARACTERS_PER_TOKEN
    return Usage(prompt, estimated_tokens([reply]), estimated=True)
