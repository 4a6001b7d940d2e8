"""Why a reply ended, in the same few words for every provider."""

from dataclasses import replace

from fairtrial.runner.models.conversation import Message
from fairtrial.runner.models.faults import Fault

STOP, TOOL_CALLS, LENGTH, REFUSAL, CONTEXT = "stop", "tool_calls", "length", "refusal", "context"
# The model wrote a tool call that its provider could not parse.
MALFORMED = "malformed"
# The provider paused a long turn, and expects to be asked to go on.
PAUSE = "pause"

_ERROR = "error"
_WORDS = {
    STOP: "stop end_turn stop_sequence completed eos eos_token tool_calls tool_use function_call",
    LENGTH: "length max_tokens max_output_tokens continuation",
    CONTEXT: "model_context_window_exceeded model_length",
    REFUSAL: "refusal content_filter content_filtered guardrail_intervened sensitive safety "
    "recitation blocklist prohibited_content spii model_armor",
    MALFORMED: "malformed_function_call malformed_tool_use malformed_model_output "
    "malformed_response unexpected_tool_call too_many_tool_calls",
    PAUSE: "pause_turn compaction",
    _ERROR: "error failed cancelled abort network_error insufficient_system_resource "
    "missing_thought_signature",
}
_REASONS = {word: reason for reason, words in _WORDS.items() for word in words.split()}


def with_common_reason(reply: Message) -> Message:
    """Raises Fault if the reason is the provider's failure. An unknown one is kept as it is."""
    word = reply.finish.lower()[:40] or STOP
    reason = _REASONS.get(word)
    if reason == _ERROR or not (reason or reply.text or reply.calls):
        raise Fault(502, f"the reply ended with the reason {word!r}")
    return replace(reply, finish=TOOL_CALLS if reason == STOP and reply.calls else reason or word)
