"""What a script sees and answers, whatever the provider's dialect."""

import threading
import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: dict | str = field(default_factory=dict)
    """A string is sent as it is, where the dialect can, to imitate broken JSON."""
    id: str = field(default_factory=lambda: f"call_{uuid.uuid4().hex[:20]}")


@dataclass(frozen=True)
class ToolResult:
    id: str
    name: str
    text: str


@dataclass(frozen=True)
class Message:
    role: str
    """`user`, `assistant` or `tool`. Text that an agent sends along with tool results is `tool` text."""
    text: str = ""
    tool_calls: Sequence[ToolCall] = ()
    results: Sequence[ToolResult] = ()


@dataclass(frozen=True)
class Call:
    model: str
    system: str
    messages: Sequence[Message]
    tools: dict[str, dict]
    headers: dict[str, str] = field(repr=False)
    body: dict = field(repr=False)
    path: str = ""

    @property
    def prompt(self):
        return next((message.text for message in reversed(self.messages) if message.role == "user"), "")

    @property
    def results(self):
        results = []
        for message in self.messages:
            results = [] if message.role == "user" else [*results, *message.results]
        return results

    @property
    def text(self):
        """The whole conversation, for asking whether the model was told something."""
        parts = [self.system]
        for message in self.messages:
            parts += [message.text, *(result.text for result in message.results)]
        return "\n".join(filter(None, parts))

    def tool(self, suffix):
        """The offered name or None. Of several, one that names Loopd wins, since agents have namesakes."""
        names = [
            name
            for name in self.tools
            if name == suffix or (name.endswith(suffix) and not name[-len(suffix) - 1].isalnum())
        ]
        if suffix in names and f"loopd_command_{suffix}" in names:
            return suffix
        return min(names, key=lambda name: ("loopd" not in name, len(name)), default=None)

    def use(self, suffix, /, **arguments):
        name = self.tool(suffix)
        assert name, f"no tool called {suffix} is among {sorted(self.tools)}"
        return ToolCall(name, arguments)


@dataclass(frozen=True)
class Reply:
    text: str = ""
    tool_calls: Sequence[ToolCall] = ()
    input_tokens: int = 100
    output_tokens: int = 20
    status: int = 200
    retry_after: str | float | None = None
    headers: dict[str, str] = field(default_factory=dict)
    body: str | dict | None = None
    hold: threading.Event | None = None
    truncated: bool = False
    deltas: Sequence[dict] = ()
    broken_off: bool = False


def as_reply(answer):
    match answer:
        case Reply():
            return answer
        case str():
            return Reply(answer)
        case ToolCall():
            return Reply(tool_calls=[answer])
        case list() | tuple():
            return Reply(tool_calls=answer)
    raise TypeError(f"a script returned {answer!r}")


def in_order(*answers):
    """A script that gives each answer once, then repeats the last. An answer may itself be a script."""
    remaining = list(answers)
    lock = threading.Lock()

    def script(call):
        with lock:
            answer = remaining.pop(0) if len(remaining) > 1 else remaining[0]
        return answer(call) if callable(answer) else answer

    return script
