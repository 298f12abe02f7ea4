"""Reading the error with which an ACP agent answers a request."""

import re
import time

from loopd.agents.acp.messages import dig, number, string
from loopd.agents.acp.peer import RequestError
from loopd.agents.errors import classify
from loopd.agents.resets import seconds_until
from loopd.domain.turns import Fault

_AUTH_REQUIRED, _QUOTA_EXCEEDED = -32000, -32003


def fault_of(error: RequestError, zone: str | None = None) -> Fault:
    data = error.data
    details = string(data) or string(dig(data, "details")) or string(dig(data, "message"))
    message = string(str(error)).removeprefix("Internal error").lstrip(": ")
    hints = [dig(data, key) for key in ("errorKind", "errorName", "codexErrorInfo")]
    wait = number(dig(data, "retryAfter"))
    fault = classify(
        message if details in message else f"{message} {details}",
        429 if error.code == _QUOTA_EXCEEDED else error.code,
        retry_after=seconds_until(dig(data, "resetsAt"), time.time()) if wait is None else wait,
        hint=" ".join(map(string, hints)),
        zone=zone,
    )
    # Some agents use this code for any error of their own, so it only breaks a tie.
    if error.code == _AUTH_REQUIRED and fault.kind == "passing" and re.search("auth|log.?in", message, re.I):
        return fault.model_copy(update={"kind": "auth"})
    return fault
