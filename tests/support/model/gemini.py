"""Google's generateContent, which Gemini speaks."""

import json
import re

from tests.support.model.calls import Call, Message, ToolCall, ToolResult
from tests.support.model.wire import event_stream, json_response, text_of

_PATH = re.compile(r"/models/(?P<model>[^/:]+):(?P<method>\w+)$")
_STATUSES = {400: "INVALID_ARGUMENT", 401: "UNAUTHENTICATED", 404: "NOT_FOUND", 429: "RESOURCE_EXHAUSTED"}


def parse(request):
    if not (route := _PATH.search(request.path)):
        return None
    body = request.body
    if route["method"] == "countTokens":
        return json_response({"totalTokens": len(json.dumps(body)) // 4})
    tools = {
        function["name"]: function.get("parametersJsonSchema") or function.get("parameters", {})
        for tool in body.get("tools") or ()
        for function in tool.get("functionDeclarations") or ()
    }
    system = text_of(body.get("systemInstruction", {}).get("parts"))
    return Call(route["model"], system, list(map(_message, body["contents"])), tools, request.headers, body)


def _message(content):
    parts = content["parts"]
    calls = [
        ToolCall(use["name"], use.get("args", {}), use.get("id", ""))
        for part in parts
        if (use := part.get("functionCall"))
    ]
    results = [
        ToolResult(result.get("id", ""), result["name"], "\n".join(map(str, result["response"].values())))
        for part in parts
        if (result := part.get("functionResponse"))
    ]
    role = "assistant" if content["role"] == "model" else "tool" if results else "user"
    return Message(role, text_of(parts), calls, results)


def render(call, reply):
    parts = [{"text": reply.text}] if reply.text else []
    parts += [
        {"functionCall": {"id": tool.id, "name": tool.name, "args": tool.arguments}}
        for tool in reply.tool_calls
    ]
    reason = "MAX_TOKENS" if reply.truncated else "STOP"
    response = {
        "candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": reason}],
        "modelVersion": call.model,
        "usageMetadata": {
            "promptTokenCount": reply.input_tokens,
            "candidatesTokenCount": reply.output_tokens,
            "totalTokenCount": reply.input_tokens + reply.output_tokens,
        },
    }
    return event_stream([response]) if "streamGenerateContent" in call.path else json_response(response)


def render_error(reply):
    error = {
        "code": reply.status,
        "status": _STATUSES.get(reply.status, "INTERNAL"),
        "message": reply.text or f"Scripted error {reply.status}",
    }
    if reply.retry_after is not None:
        kind = "type.googleapis.com/google.rpc.RetryInfo"
        error["details"] = [{"@type": kind, "retryDelay": f"{reply.retry_after}s"}]
    return json_response({"error": error}, reply.status)
