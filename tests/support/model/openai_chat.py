"""OpenAI's chat completions, which most compatible servers speak, and its list of models."""

import uuid

from tests.support.model.calls import Call, Message, ToolCall, ToolResult
from tests.support.model.wire import decoded, encoded, event_stream, json_response, text_of

_ERROR_CODES = {401: "invalid_api_key", 404: "model_not_found", 429: "rate_limit_exceeded"}


def parse(request):
    if request.path.endswith("/v1/models") and "anthropic-version" not in request.headers:
        models = [
            {"id": name, "object": "model", "created": 1, "owned_by": "test"} for name in request.models
        ]
        return json_response({"object": "list", "data": models})
    if not request.path.endswith("/chat/completions"):
        return None
    body = request.body
    system, messages, names = [], [], {}
    for message in body["messages"]:
        role, text = message["role"], text_of(message.get("content"))
        if role in ("system", "developer"):
            system.append(text)
        elif role == "tool":
            call_id = message["tool_call_id"]
            messages.append(Message("tool", results=[ToolResult(call_id, names[call_id], text)]))
        else:
            calls = [
                ToolCall(call["function"]["name"], decoded(call["function"]["arguments"]), call["id"])
                for call in message.get("tool_calls") or ()
            ]
            names |= {call.id: call.name for call in calls}
            messages.append(Message(role, text, calls))
    functions = [tool["function"] for tool in body.get("tools") or ()]
    tools = {function["name"]: function.get("parameters", {}) for function in functions}
    return Call(body["model"], "\n".join(system), messages, tools, request.headers, body)


def render(call, reply):
    message = {"role": "assistant", "content": reply.text or None}
    if reply.tool_calls:
        message["tool_calls"] = [
            {
                "index": index,
                "id": tool.id,
                "type": "function",
                "function": {"name": tool.name, "arguments": encoded(tool.arguments)},
            }
            for index, tool in enumerate(reply.tool_calls)
        ]
    finish = "length" if reply.truncated else "tool_calls" if reply.tool_calls else "stop"
    usage = {
        "prompt_tokens": reply.input_tokens,
        "completion_tokens": reply.output_tokens,
        "total_tokens": reply.input_tokens + reply.output_tokens,
    }
    head = {"id": f"chatcmpl-{uuid.uuid4().hex}", "created": 1_790_000_000, "model": call.model}
    if not call.body.get("stream"):
        choice = {"index": 0, "message": message, "finish_reason": finish}
        return json_response({**head, "object": "chat.completion", "choices": [choice], "usage": usage})
    head["object"] = "chat.completion.chunk"
    body = [
        {**head, "choices": [{"index": 0, "delta": delta, "finish_reason": None}]}
        for delta in reply.deltas or [message]
    ]
    end = [
        {**head, "choices": [{"index": 0, "delta": {}, "finish_reason": finish}]},
        {**head, "choices": [], "usage": usage},
        "[DONE]",
    ]
    return event_stream(body if reply.broken_off else body + end)


def render_error(reply):
    code = _ERROR_CODES.get(reply.status)
    error = {"message": reply.text or f"Scripted error {reply.status}", "type": code or "error", "code": code}
    return json_response({"error": error}, reply.status)
