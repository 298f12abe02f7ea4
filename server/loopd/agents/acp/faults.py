"""What an agent's error means. Only errors come here, never what the model or a tool said."""

import json
import re
from typing import Any

from acp.exceptions import RequestError

from loopd.agents.acp.messages import dig, number, string
from loopd.domain.text import one_line
from loopd.domain.turns import Fault, FaultKind

_AUTH_REQUIRED = -32000
_BY_STATUS: dict[int, FaultKind] = {
    401: "auth",
    402: "rate_limit",
    403: "auth",
    404: "unknown_model",
    413: "overflow",
    429: "rate_limit",
}
_STATUS = re.compile(r"(?:\b(?:status|code|error|http)\W{1,3}|^)([45]\d\d)\b", re.IGNORECASE)
_BY_WORDS: dict[FaultKind, str] = {
    "rate_limit": r"rate.?limit|too many requests|usage.?limit|(?<!disk )quota|resource.?exhausted"
    r"|credit balance",
    "auth": r"unauthori[sz]ed|unauthenticated|authentication|api.?key|not logged in",
    "overflow": r"context.?(window|length|overflow)|prompt is too long|exceeds the maximum number of tokens",
    "unknown_model": r"model.?not.?found|(unknown|invalid|no such) model"
    r"|model\b.{0,80}(not exist|not found|not supported)",
}
_RETRY_AFTER = re.compile(r"(?:retry|try again) (?:after|in) (\d+(?:\.\d+)?) ?(ms|s|m|h)", re.IGNORECASE)
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}


def classify(message: str, status: Any = None, *, retry_after: float | None = None, hint: str = "") -> Fault:
    """The HTTP status decides where there is one; otherwise the words, with the agent's own `hint`."""
    message = one_line(_unwrapped(message), 500)
    if not 400 <= (number(status) or 0) < 600:
        status = int(found[1]) if (found := _STATUS.search(message)) else 0
    kind = _BY_STATUS.get(status) or _kind_in(hint) or _kind_in(message) or "passing"
    # The provider's own trouble, whatever its words are about. Not 500, which Gemini gives any error.
    if status > 500 and kind != "rate_limit":
        kind = "passing"
    if retry_after is None and (delay := _RETRY_AFTER.search(message)):
        retry_after = float(delay[1]) * _SECONDS[delay[2].lower()]
    return Fault(kind=kind, message=message or "the agent gave no reason", retry_after=retry_after)


def fault_of(error: RequestError) -> Fault:
    data = error.data
    details = string(data) or string(dig(data, "details")) or string(dig(data, "message"))
    message = string(str(error)).removeprefix("Internal error").lstrip(": ")
    hints = [dig(data, key) for key in ("errorKind", "errorName", "codexErrorInfo")]
    fault = classify(
        message if details in message else f"{message} {details}",
        error.code,
        retry_after=number(dig(data, "retryAfter")),
        hint=" ".join(map(string, hints)),
    )
    # Some agents use this code for any error of their own, so it only breaks a tie.
    if error.code == _AUTH_REQUIRED and fault.kind == "passing" and re.search("auth|log.?in", message, re.I):
        return fault.model_copy(update={"kind": "auth"})
    return fault


def _kind_in(text: str) -> FaultKind | None:
    return next((kind for kind, words in _BY_WORDS.items() if re.search(words, text, re.IGNORECASE)), None)


def _unwrapped(message: str) -> str:
    """Some agents pass on the provider's whole response."""
    try:
        return string(dig(json.loads(message), "error", "message")) or message
    except ValueError:
        return message
