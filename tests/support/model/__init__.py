"""A scripted model server on loopback, for driving real agent programs in tests.

    def script(call):
        if not call.results:
            return call.use("write", path="a.txt", content="hello")
        return "Done."

    with ScriptedModel(script) as model:
        ...  # OPENAI_BASE_URL = model.url + "/v1"; ANTHROPIC_BASE_URL = model.url
        model.wait_for(lambda call: call.results)
        assert len(model.calls) == 2

A script takes a `Call` and returns a `Reply`, or as a shorthand a string, a `ToolCall` or a list of
`ToolCall`s. It runs on the request's own thread. `in_order(...)` makes a script from a fixed list of replies.

- `Call`: `model`, `system`, `messages`, `prompt` (the last user text), `tools` (name to JSON schema),
  `results` (the tool results since that prompt), `headers` (lower-case names), `body` (the raw JSON).
  `call.tool("task_update")` finds an offered tool whatever prefix or namespace the agent gave it, and
  `call.use("task_update", status="completed")` makes a call of it.
- `Reply`: `text`, `tool_calls`, `input_tokens`, `output_tokens`; `status` with `text` as the error's message
  and an optional `retry_after`; more `headers`; a `body` (a page or JSON) that is sent as it is;
  `hold=threading.Event()` keeps the request open until the event is set or
  the server stops; `truncated=True` ends the reply as if it had run out of output tokens. In chat
  completions, `deltas` are streamed as they are, and `broken_off=True` closes the stream before its end.
- `ScriptedModel`: `url` (without `/v1`), `calls`, `side_calls`, `wait_for(predicate)`, and `script`, which
  may be replaced while it runs. `models` is what it lists. A call is recorded before it is answered.
  A call that offers no tools (a title, a summary) is a side call: it never reaches the script, and is
  answered by `side_script`, by default with `SIDE_TEXT` and no tokens. An exception in a script is answered
  with status 400 and raised again when the `with` block ends.

Any other module here that defines `parse` is a dialect, and is found by itself:

    def parse(request: Request) -> Call | Response | None  # a model call, a ready answer, or not ours
    def render(call: Call, reply: Reply) -> Response
    def render_error(reply: Reply) -> Response
"""

from tests.support.model.calls import Call, Message, Reply, ToolCall, ToolResult, in_order
from tests.support.model.server import SIDE_TEXT, ScriptedModel
from tests.support.model.wire import Request, Response

__all__ = [
    "SIDE_TEXT",
    "Call",
    "Message",
    "Reply",
    "Request",
    "Response",
    "ScriptedModel",
    "ToolCall",
    "ToolResult",
    "in_order",
]
