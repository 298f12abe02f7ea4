"""OpenAI's Responses, which Codex speaks. A tool in a namespace is named `namespace.tool`."""

import uuid

from tests.support.model import openai_chat
from tests.support.model.calls import Call, Message, ToolCall, ToolResult
from tests.support.model.wire import decoded, encoded, event_stream, json_response, text_of

render_error = openai_chat.render_error


def parse(request):
    if not request.path.endswith("/responses"):
        return None
    body = request.body
    system, messages, names = [body.get("instructions") or ""], [], {}
    items = [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]
    for item in items:
        match item.get("type", "message"):
            case "message" if item["role"] in ("system", "developer"):
                system.append(text_of(item["content"]))
            case "message":
                messages.append(Message(item["role"], text_of(item["content"])))
            case "function_call":
                name = names[item["call_id"]] = ".".join(filter(None, (item.get("namespace"), item["name"])))
                call = ToolCall(name, decoded(item["arguments"]), item["call_id"])
                messages.append(Message("assistant", tool_calls=[call]))
            case "function_call_output":
                result = ToolResult(item["call_id"], names[item["call_id"]], text_of(item["output"]))
                messages.append(Message("tool", results=[result]))
    tools = dict(_functions(body.get("tools") or ()))
    return Call(body["model"], "\n".join(system), messages, tools, request.headers, body)


def _functions(tools, prefix=""):
    for tool in tools:
        if tool["type"] == "namespace":
            yield from _functions(tool["tools"], f"{tool['name']}.")
        elif tool["type"] == "function":
            yield prefix + tool["name"], tool.get("parameters", {})


def render(call, reply):
    items = []
    if reply.text:
        content = [{"type": "output_text", "text": reply.text, "annotations": []}]
        items.append({"type": "message", "role": "assistant", "content": content})
    for tool in reply.tool_calls:
        namespace, _, name = tool.name.rpartition(".")
        item = {"type": "function_call", "call_id": tool.id, "name": name}
        items.append(item | {"arguments": encoded(tool.arguments)} | {"namespace": namespace or None})
    items = [item | {"id": f"item_{uuid.uuid4().hex}", "status": "completed"} for item in items]
    usage = {
        "input_tokens": reply.input_tokens,
        "output_tokens": reply.output_tokens,
        "total_tokens": reply.input_tokens + reply.output_tokens,
    }
    head = {"id": f"resp_{uuid.uuid4().hex}", "object": "response", "created_at": 0, "model": call.model}
    status = "incomplete" if reply.truncated else "completed"
    response = head | {"status": status, "output": items, "usage": usage}
    if reply.truncated:
        response["incomplete_details"] = {"reason": "max_output_tokens"}
    if not call.body.get("stream"):
        return json_response(response)
    events = [{"type": "response.created", "response": head}]
    for index, item in enumerate(items):
        at = {"output_index": index, "item_id": item["id"]}
        if item["type"] == "message":
            events += [
                {"type": "response.output_item.added", **at, "item": item | {"content": []}},
                {"type": "response.output_text.delta", **at, "content_index": 0, "delta": reply.text},
            ]
        events.append({"type": "response.output_item.done", **at, "item": item})
    return event_stream([*events, {"type": f"response.{status}", "response": response}], named=True)
