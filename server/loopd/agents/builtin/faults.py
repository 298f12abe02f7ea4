"""Failures as the client expects them: a kind, and one line that never holds a key."""

import os
import re

from acp import RequestError

from loopd.agents.contract import AgentError
from loopd.domain.environments import Redactor
from loopd.domain.errors import Refusal
from loopd.domain.text import one_line
from loopd.domain.turns import Fault, FaultKind

_AUTH_REQUIRED, _INTERNAL_ERROR = -32000, -32603
_LOGIN_IN_URL = re.compile(r"(?<=://)[^/@\s]+(?=@)")
_KIND_OF_REFUSAL: dict[str, FaultKind] = {"missing_api_key": "auth", "invalid_model": "unknown_model"}


def failure(
    kind: FaultKind, message: str, retry_after: float | None = None, *, doubtful: bool = False
) -> AgentError:
    return AgentError(
        Fault(kind=kind, message=safe_line(message, 600), retry_after=retry_after, doubtful=doubtful)
    )


def safe_line(text: str, limit: int) -> str:
    # A key is sent, and so echoed, without the whitespace that its variable may have.
    redact = Redactor({name: value.strip() for name, value in os.environ.items()})
    return one_line(_LOGIN_IN_URL.sub("***", redact(text)), limit)


def describe(error: BaseException) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return safe_line(str(error) or type(error).__name__, 300).rstrip(".")


def fault_of_refusal(refusal: Refusal) -> Fault:
    return failure(_KIND_OF_REFUSAL.get(refusal.code, "unavailable"), refusal.message).fault


def as_request_error(fault: Fault) -> RequestError:
    code = _AUTH_REQUIRED if fault.kind == "auth" else _INTERNAL_ERROR
    data = {"kind": fault.kind, "retryAfter": fault.retry_after, "doubtful": fault.doubtful}
    return RequestError(code, fault.message, data)
