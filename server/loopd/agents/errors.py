"""What an agent's error means. Only errors come here, never what the model or a tool said."""

import json
import re
import time

from loopd.agents.resets import seconds_until_reset
from loopd.domain.text import one_line
from loopd.domain.turns import Fault, FaultKind

_BY_STATUS: dict[int, FaultKind] = {
    401: "auth",
    402: "rate_limit",
    403: "auth",
    404: "unknown_model",
    408: "outage",
    413: "overflow",
    429: "rate_limit",
}
_STATUS = re.compile(r"(?:\b(?:status|code|error|http)\W{1,3}|^)([45]\d\d)\b", re.IGNORECASE)
_BY_WORDS: dict[FaultKind, str] = {
    "rate_limit": r"rate.?limit|too many requests|usage.?limit|(?<!disk )quota|resource.?exhausted"
    r"|credit balance|hit your .{0,30}(limit|budget)",
    "outage": r"overloaded|(at|no) capacity|high demand|service.?unavailable|temporarily unavailable"
    r"|bad gateway|gateway time.?out|server.?error",
    "auth": r"unauthori[sz]ed|unauthenticated|authentication|api.?key|not logged in",
    "overflow": r"context.?(window|length|overflow)|prompt is too long|exceeds the maximum number of tokens",
    "unknown_model": r"model.?not.?found|(unknown|invalid|no such) model"
    r"|model\b.{0,80}(not exist|not found|not supported)",
    "unfinished": r"max_output_tokens",
}
_NO_CONNECTION = re.compile(
    r"\bE(CONN(REFUSED|RESET|ABORTED)|NOTFOUND|AI_AGAIN|TIMEDOUT|(HOST|NET)UNREACH)\b|fetch failed"
    r"|connection.?(refused|reset|error|failed|closed|lost|timed out)|(unable to|can.?not|could not) connect"
    r"|error sending request|stream.?disconnected|socket (hang up|connection)|network error"
    r"|request timed out",
    re.IGNORECASE,
)
_PAGE = re.compile(r"<(!doctype html|html|head|title|h1)\b", re.IGNORECASE)
_TITLE = re.compile(r"<(?:title|h1)[^>]*>([^<]+)", re.IGNORECASE)


def classify(
    message: str,
    status: object = None,
    *,
    retry_after: float | None = None,
    hint: str = "",
    zone: str | None = None,
) -> Fault:
    """The HTTP status decides where there is one; otherwise the words, with the agent's own `hint`."""
    whole = _unwrapped(message)
    message = one_line(whole, 500)
    if not isinstance(status, int) or not 400 <= status < 600:
        status = int(found[1]) if (found := _STATUS.search(message)) else 0
    if page := page_fault(whole, status):
        return page
    kind = _BY_STATUS.get(status) or _kind_in(hint) or _kind_in(message)
    # The provider's own trouble, whatever its words are about. Gemini gives 500 to any error.
    if (status > 500 and kind != "rate_limit") or (status == 500 and kind is None):
        kind = "outage"
    unreached = status in (0, 500) and kind in (None, "outage") and bool(_NO_CONNECTION.search(message))
    return Fault(
        kind="outage" if unreached else kind or "passing",
        message=message or "the agent gave no reason",
        retry_after=seconds_until_reset(message, time.time(), zone) if retry_after is None else retry_after,
        doubtful=unreached,
    )


def page_fault(body: str, status: int) -> Fault | None:
    """A provider answers in JSON, so a web page is a proxy's and says nothing of the login or the model."""
    if status in (413, 429) or not _PAGE.search(body):
        return None
    title = one_line(found[1], 100) if (found := _TITLE.search(body)) else f"HTTP {status}"
    message = f"a web page (“{title}”) came instead of the provider's answer: check the proxy and the address"
    return Fault(kind="outage", message=message, doubtful=status < 500)


def _kind_in(text: str) -> FaultKind | None:
    return next((kind for kind, words in _BY_WORDS.items() if re.search(words, text, re.IGNORECASE)), None)


def _unwrapped(message: str) -> str:
    """Some agents pass on the provider's whole response."""
    try:
        inner = json.loads(message)["error"]["message"]
    except (ValueError, LookupError, TypeError):
        return message
    return inner if inner and isinstance(inner, str) else message
