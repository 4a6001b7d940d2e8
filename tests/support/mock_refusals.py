"""What each real service refuses, chosen by the model's name. Other names are served anything.

Each function yields the messages of the errors that a request earns. `thoughts` holds the reasoning
that the server sent with a tool call, by the call's id.
"""

import re

from mock_replies import signed, thinking_signature

_REASONING_GPT = re.compile(r"gpt-(5\.[6-9]|[6-9])")
_REAL = re.compile(r"gpt-|claude-|gemini-|deepseek-|kimi-|mistral-|\w+/")


def chat(body, thoughts):
    model = body["model"]
    if not _REAL.match(model):
        return
    if _REASONING_GPT.match(model):
        if body.get("tools") and body.get("reasoning_effort") != "none":
            yield (
                f"Function tools with reasoning_effort are not supported for {model} in "
                "/v1/chat/completions. To use function tools, use /v1/responses."
            )
        if "max_tokens" in body:
            yield "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
    if model.startswith("mistral-") and "max_completion_tokens" in body:
        yield "max_completion_tokens: Extra inputs are not permitted"
    if model.startswith("gemini-") and "store" in body:
        yield 'Invalid JSON payload received. Unknown name "store": Cannot find field.'
    answered = {message.get("tool_call_id") for message in body["messages"]}
    for message in body["messages"]:
        calls = message.get("tool_calls") or ()
        if any(call["id"] not in answered for call in calls):
            yield "An assistant message with 'tool_calls' must be followed by tool messages."
        if not calls or not (thought := thoughts.get(calls[0]["id"])):
            continue
        if "/" in model:
            details = message.get("reasoning_details") or [{}]
            if [(d.get("text"), d.get("signature")) for d in details] != [
                (thought, signed(thought))
            ]:
                yield "Provider returned error: invalid `signature` in `thinking` block"
        elif model.startswith("gemini-"):
            google = calls[0].get("extra_content", {}).get("google", {})
            if google.get("thought_signature") != signed(thought):
                yield "Function call is missing a thought_signature in functionCall parts."
        elif message.get("reasoning_content") != thought:
            yield "The `reasoning_content` in the thinking mode must be passed back to the API."


def responses(body, thoughts):
    if not _REASONING_GPT.match(body["model"]):
        return
    if "temperature" in body and (body.get("reasoning") or {}).get("effort") != "none":
        yield "Unsupported parameter: 'temperature' is not supported with this model."
    items = body["input"] if isinstance(body["input"], list) else []
    answered = {item.get("call_id") for item in items if "output" in item}
    reasoning = {item.get("encrypted_content") for item in items if item.get("type") == "reasoning"}
    if None in reasoning and body.get("store") is False:
        yield "Item not found. Items are not persisted when `store` is set to false."
    for item in items:
        if item.get("type") != "function_call":
            continue
        if item["call_id"] not in answered:
            yield f"No tool output found for function call {item['call_id']}."
        thought = thoughts.get(item["call_id"])
        if item.get("id") and thought and signed(thought) not in reasoning:
            yield f"Item '{item['id']}' was provided without its required 'reasoning' item."


def messages(body, thoughts):
    model = body["model"]
    if not model.startswith("claude-"):
        return
    current = re.match(r"claude-\w+-[5-9]", model)
    if "max_tokens" not in body:
        yield "max_tokens: Field required"
    budget = (body.get("thinking") or {}).get("budget_tokens")
    if budget and body["max_tokens"] <= budget:
        yield "`max_tokens` must be greater than `thinking.budget_tokens`."
    if current and budget:
        yield '"thinking.type.enabled" is not supported for this model.'
    if current and body.get("temperature", 1) != 1:
        yield "`temperature` is deprecated for this model."
    if "haiku-4" in model and "effort" in body.get("output_config", {}):
        yield "This model does not support the effort parameter."
    turns = body["messages"]
    blocks = [turn["content"] if isinstance(turn["content"], list) else [] for turn in turns]
    answered = {block.get("tool_use_id") for turn in blocks for block in turn}
    for number, turn in enumerate(blocks):
        for position, block in enumerate(turn):
            where = f"messages.{number}.content.{position}"
            if block["type"] == "text" and not block["text"].strip():
                yield "messages: text content blocks must contain non-whitespace text"
            if block["type"] == "tool_use" and block["id"] not in answered:
                yield f"{where}: `tool_use` ids were found without `tool_result` blocks after them"
            if block["type"] == "thinking" and block["signature"] != thinking_signature(
                body, turns[:number], position, block["thinking"]
            ):
                yield f"{where}: Bad signature. The block is bound to a different conversation"


def gemini(body, thoughts):
    for content in body["contents"]:
        for part in [part for part in content["parts"] if "functionCall" in part][:1]:
            thought = thoughts.get(part["functionCall"].get("id"))
            # The SDK sends back in URL-safe base64 what came in the standard kind.
            given = part.get("thoughtSignature", "").replace("-", "+").replace("_", "/")
            if thought and given != signed(thought):
                yield "Function call is missing a thought_signature in functionCall parts."


def converse(body, thoughts):
    roles = [turn["role"] for turn in body["messages"]]
    if roles != [("user", "assistant")[n % 2] for n in range(len(roles))]:
        yield "A conversation must alternate between user and assistant roles."
