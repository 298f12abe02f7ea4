"""Anthropic's messages, with token counting and its list of models."""

import json
import uuid

from tests.support.model.calls import Call, Message, ToolCall, ToolResult
from tests.support.model.wire import encoded, event_stream, json_response, text_of

_ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}


def parse(request):
    body = request.body
    if request.path.endswith("/v1/models") and "anthropic-version" in request.headers:
        models = [
            {"id": name, "type": "model", "display_name": name, "created_at": "2026-01-01T00:00:00Z"}
            for name in request.models
        ]
        return json_response({"data": models, "has_more": False})
    if request.path.endswith("/v1/messages/count_tokens"):
        return json_response({"input_tokens": len(json.dumps(body)) // 4})
    if not request.path.endswith("/v1/messages"):
        return None
    system, messages, names = [text_of(body.get("system"))], [], {}
    for message in body["messages"]:
        role, content = message["role"], message["content"]
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        if role == "system":
            system.append(text_of(blocks))
        elif role == "assistant":
            calls = [ToolCall(use["name"], use["input"], use["id"]) for use in _of_type("tool_use", blocks)]
            names |= {call.id: call.name for call in calls}
            messages.append(Message(role, text_of(blocks), calls))
        else:
            messages += _user_messages(blocks, names)
    tools = {tool["name"]: tool.get("input_schema", {}) for tool in body.get("tools") or ()}
    return Call(body["model"], "\n".join(system), messages, tools, request.headers, body)


def _of_type(kind, blocks):
    return [block for block in blocks if block["type"] == kind]


def _user_messages(blocks, names):
    """One message may hold tool results, the agent's reminders and, after an interruption, a new prompt."""
    results = [
        ToolResult(block["tool_use_id"], names[block["tool_use_id"]], text_of(block.get("content")))
        for block in _of_type("tool_result", blocks)
    ]
    if not results:
        return [Message("user", text_of(blocks))]
    texts = _of_type("text", blocks)
    reminders = [block for block in texts if block["text"].lstrip().startswith("<system-reminder>")]
    prompt = text_of([block for block in texts if block not in reminders])
    return [Message("tool", text_of(reminders), results=results), *([Message("user", prompt)] * bool(prompt))]


def render(call, reply):
    blocks = [{"type": "text", "text": reply.text}] if reply.text else []
    blocks += [
        {"type": "tool_use", "id": tool.id, "name": tool.name, "input": tool.arguments}
        for tool in reply.tool_calls
    ]
    reason = "max_tokens" if reply.truncated else "tool_use" if reply.tool_calls else "end_turn"
    stop = {"stop_reason": reason, "stop_sequence": None}
    usage = {"input_tokens": reply.input_tokens, "output_tokens": reply.output_tokens}
    head = {"id": f"msg_{uuid.uuid4().hex}", "type": "message", "role": "assistant", "model": call.model}
    if not call.body.get("stream"):
        return json_response({**head, "content": blocks, **stop, "usage": usage})
    opening = {**head, "content": [], **stop, "stop_reason": None, "usage": {**usage, "output_tokens": 0}}
    events = [{"type": "message_start", "message": opening}]
    for index, block in enumerate(blocks):
        if block["type"] == "text":
            empty, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
        else:
            empty = {**block, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": encoded(block["input"])}
        events += [
            {"type": "content_block_start", "index": index, "content_block": empty},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    events += [{"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]
    return event_stream(events, named=True)


def render_error(reply):
    kind = _ERROR_TYPES.get(reply.status, "api_error")
    error = {"type": kind, "message": reply.text or f"Scripted error {reply.status}"}
    return json_response({"type": "error", "error": error}, reply.status)
