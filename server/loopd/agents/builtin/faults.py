"""Failures as the client expects them: a kind, and one line that never holds a key."""

import os
import re

from acp import RequestError

from loopd.agents.contract import AgentError
from loopd.domain.text import one_line
from loopd.domain.turns import Fault, FaultKind

_AUTH_REQUIRED, _INTERNAL_ERROR = -32000, -32603
_SECRET_NAME = re.compile(r"(KEY|TOKEN)$")
_SECRET_TEXT = re.compile(r"\bsk-[\w*-]{6,}|(?<=://)[^/@\s]+(?=@)")
_SHORTEST_SECRET = 6  # hiding a placeholder such as `x` would garble the message


def failure(kind: FaultKind, message: str, retry_after: float | None = None) -> AgentError:
    return AgentError(Fault(kind=kind, message=one_line(without_keys(message), 600), retry_after=retry_after))


def without_keys(text: str) -> str:
    for name, value in os.environ.items():
        if _SECRET_NAME.search(name) and len(secret := value.strip()) >= _SHORTEST_SECRET:
            text = text.replace(secret, "***")
    return _SECRET_TEXT.sub("***", text)


def describe(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return one_line(without_keys(str(error) or type(error).__name__), 300).rstrip(".")


def as_request_error(fault: Fault) -> RequestError:
    code = _AUTH_REQUIRED if fault.kind == "auth" else _INTERNAL_ERROR
    return RequestError(code, fault.message, {"kind": fault.kind, "retryAfter": fault.retry_after})
