"""A scripted reply in each API's form: the whole body, and the events of its stream."""

import base64
import hashlib
import json
import struct
import zlib


def pieces(text):
    return [text[start : start + 8] for start in range(0, len(text), 8)]


def signed(*values):
    return base64.b64encode(hashlib.sha256(json.dumps(values).encode()).digest()).decode()


def thinking_signature(request, turns, position, thinking):
    """Anthropic binds a thinking block to its place and to all that came before its turn."""

    def without_cache_marks(value):
        if isinstance(value, dict):
            return {k: without_cache_marks(v) for k, v in value.items() if k != "cache_control"}
        return list(map(without_cache_marks, value)) if isinstance(value, list) else value

    prefix = [request.get("system"), request.get("tools"), turns]
    return signed(without_cache_marks(prefix), position, thinking)


def _openai_usage(say, prompt, completion):
    return say.usage or (
        say.prompt
        and {
            prompt: say.prompt,
            completion: say.completion,
            "total_tokens": say.prompt + say.completion,
            f"{prompt}_details": {"cached_tokens": say.cached},
        }
    )


def chat(say, calls, request, reply_id):
    model = request["model"]
    usage = _openai_usage(say, "prompt_tokens", "completion_tokens")
    head = {"id": reply_id, "created": 1, "model": model} | say.extra
    message = {"role": "assistant", "content": say.text or None}
    deltas = [{"role": "assistant"}]
    thought = " ".join(say.thoughts)
    if thought and "/" in model:  # OpenRouter
        detail = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}
        message["reasoning_details"] = [detail | {"text": thought, "signature": signed(thought)}]
        parts = [*({"text": piece} for piece in pieces(thought)), {"signature": signed(thought)}]
        deltas += [{"reasoning_details": [detail | part]} for part in parts]
    elif thought and not model.startswith("gemini"):
        message["reasoning_content"] = thought
        deltas += [{"reasoning_content": piece} for piece in pieces(thought)]
    deltas += [{"content": piece} for piece in pieces(say.text)]
    for index, (call_id, name, arguments) in enumerate(calls):
        call = {"id": call_id, "type": "function"}
        if thought and model.startswith("gemini") and not index:
            call["extra_content"] = {"google": {"thought_signature": signed(thought)}}
        function = {"name": name, "arguments": arguments}
        message.setdefault("tool_calls", []).append(call | {"function": function})
        parts = [call | {"function": {"name": name}}]
        parts += [{"function": {"arguments": piece}} for piece in pieces(arguments)]
        deltas += [{"tool_calls": [part | {"index": index}]} for part in parts]
    end = {"index": 0, "finish_reason": say.finish or ("tool_calls" if calls else "stop")}
    if say.error:
        end |= {"finish_reason": "error", "error": say.error}
    chunk = head | {"object": "chat.completion.chunk"}
    events = [
        chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
        for delta in deltas
    ]
    events.append(chunk | {"choices": [end | {"delta": {}}]})
    if usage and request.get("stream_options", {}).get("include_usage"):
        events.append(chunk | {"choices": [], "usage": usage})
    whole = {"object": "chat.completion", "choices": [end | {"message": message}], "usage": usage}
    return head | whole, [*events, "[DONE]"]


def responses(say, calls, request, reply_id):
    output = []
    if thought := " ".join(say.thoughts):
        item = {"type": "reasoning", "id": f"rs_{reply_id}", "summary": []}
        if "reasoning.encrypted_content" in request.get("include", ()):
            item["encrypted_content"] = signed(thought)
        output.append(item)
    done = {"status": "completed"}
    if say.text:
        content = [{"type": "output_text", "text": say.text, "annotations": []}]
        message = {"type": "message", "id": f"msg_{reply_id}", "role": "assistant"}
        output.append(message | done | {"content": content})
    for call_id, name, arguments in calls:
        namespace, _, name = name.rpartition(".")
        call = {"type": "function_call", "id": f"fc_{call_id}", "call_id": call_id, "name": name}
        output.append(call | done | {"arguments": arguments})
        if not arguments.startswith(("{", "[")):  # A custom tool takes free text.
            output[-1] = call | done | {"type": "custom_tool_call", "input": arguments}
        if namespace:
            output[-1]["namespace"] = namespace
    head = {"id": reply_id, "object": "response", "created_at": 1, "model": request["model"]}
    head |= say.extra
    usage = _openai_usage(say, "input_tokens", "output_tokens")
    whole = head | done | {"output": output, "usage": usage}
    if say.finish:
        whole |= {"status": "incomplete", "incomplete_details": {"reason": say.finish}}
    if say.error:
        whole |= {"status": "failed", "error": say.error, "usage": None}
    started = head | {"status": "in_progress", "output": []}
    events = [{"type": "response.created", "response": started}]
    for index, item in enumerate(output):
        events += _item_events(item, {"output_index": index, "item_id": item["id"]})
    events.append({"type": f"response.{whole['status']}", "response": whole})
    return whole, [event | {"sequence_number": n} for n, event in enumerate(events)]


def _item_events(item, at):
    blank, deltas = {}, []
    if item["type"] == "message":
        blank, text = {"content": []}, {"content_index": 0, "logprobs": []}
        part = item["content"][0]
        deltas = [{"type": "response.content_part.added", "part": part | {"text": ""}} | text]
        kind = {"type": "response.output_text.delta"}
        deltas += [kind | text | {"delta": piece} for piece in pieces(part["text"])]
    elif item["type"] == "function_call":
        blank, kind = {"arguments": ""}, {"type": "response.function_call_arguments.delta"}
        deltas = [kind | {"delta": piece} for piece in pieces(item["arguments"])]
    added = {"type": "response.output_item.added", "item": item | blank}
    done = {"type": "response.output_item.done", "item": item}
    return [event | at for event in (added, *deltas, done)]


def messages(say, calls, request, reply_id):
    usage = say.usage or (
        say.prompt
        and {
            "input_tokens": say.prompt - say.cached,
            "cache_read_input_tokens": say.cached,
            "output_tokens": say.completion,
        }
    )
    head = {"id": reply_id, "type": "message", "role": "assistant", "model": request["model"]}
    head |= say.extra
    first = head | {"content": [], "usage": usage and usage | {"output_tokens": 1}}
    blocks, events = [], [{"type": "message_start", "message": first}]

    def add(block, blank, deltas):
        at = {"index": len(blocks)}
        blocks.append(block)
        events.append({"type": "content_block_start", "content_block": block | blank} | at)
        events.extend({"type": "content_block_delta", "delta": delta} | at for delta in deltas)
        events.append({"type": "content_block_stop"} | at)

    def think(thought):
        signature = thinking_signature(request, request["messages"], len(blocks), thought)
        deltas = [{"type": "thinking_delta", "thinking": piece} for piece in pieces(thought)]
        add(
            {"type": "thinking", "thinking": thought, "signature": signature},
            {"thinking": "", "signature": ""},
            [*deltas, {"type": "signature_delta", "signature": signature}],
        )

    for thought in say.thoughts[:1]:
        think(thought)
    if say.text:
        deltas = [{"type": "text_delta", "text": piece} for piece in pieces(say.text)]
        add({"type": "text", "text": say.text}, {"text": ""}, deltas)
    for thought in say.thoughts[1:]:
        think(thought)
    for call_id, name, arguments in calls:
        given = json.loads(arguments) if arguments.endswith("}") else {}
        deltas = [{"type": "input_json_delta", "partial_json": p} for p in pieces(arguments)]
        add(
            {"type": "tool_use", "id": call_id, "name": name, "input": given}, {"input": {}}, deltas
        )
    if say.error:
        error = {"type": "error", "error": say.error}
        return error, [*events, error]
    stop = {"stop_reason": say.finish or ("tool_use" if calls else "end_turn")}
    last = usage and {"input_tokens": None, "output_tokens": usage["output_tokens"]}
    events += [{"type": "message_delta", "delta": stop, "usage": last}, {"type": "message_stop"}]
    return head | stop | {"content": blocks, "usage": usage}, events


def gemini(say, calls, request, reply_id):
    parts = [{"text": say.text}] if say.text else []
    for index, (call_id, name, arguments) in enumerate(calls):
        parts.append({"functionCall": {"id": call_id, "name": name, "args": json.loads(arguments)}})
        if say.thoughts and not index:
            parts[-1]["thoughtSignature"] = signed(" ".join(say.thoughts))
    usage = say.usage or {
        "promptTokenCount": say.prompt,
        "cachedContentTokenCount": say.cached,
        "candidatesTokenCount": say.completion,
        "totalTokenCount": say.prompt + say.completion,
    }
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": say.finish or "STOP"}
    whole = {"responseId": reply_id, "modelVersion": request["model"], "usageMetadata": usage}
    whole["candidates"] = [candidate]
    return whole, [whole]


def converse(say, calls, request, reply_id):
    """Bedrock streams binary frames, each with checksums."""
    events = [("messageStart", {"role": "assistant"})]
    blocks = [(None, {"text": say.text})] if say.text else []
    for call_id, name, arguments in calls:
        start = {"toolUse": {"toolUseId": call_id, "name": name}}
        blocks.append((start, {"toolUse": {"input": arguments}}))
    for index, (start, delta) in enumerate(blocks):
        at = {"contentBlockIndex": index}
        events += [("contentBlockStart", at | {"start": start})] if start else []
        events += [("contentBlockDelta", at | {"delta": delta}), ("contentBlockStop", at)]
    reason = say.finish or ("tool_use" if calls else "end_turn")
    usage = {
        "inputTokens": say.prompt - say.cached,
        "cacheReadInputTokens": say.cached,
        "outputTokens": say.completion,
        "totalTokens": say.prompt + say.completion,
    }
    events += [("messageStop", {"stopReason": reason}), ("metadata", {"usage": usage})]
    return None, [_frame(kind, payload) for kind, payload in events]


def _frame(kind, payload):
    fields = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        bytes([len(name)]) + name.encode() + struct.pack(">BH", 7, len(value)) + value.encode()
        for name, value in fields.items()
    )
    body = json.dumps(payload).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + body
    return frame + struct.pack(">I", zlib.crc32(frame))
