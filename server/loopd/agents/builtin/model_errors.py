"""Reading a provider's error: what kind of fault it is, and what the user can do about it."""

import os
import re
import time

import httpx2
from pydantic_ai import exceptions

from loopd.agents.builtin.faults import describe, failure, safe_line
from loopd.agents.builtin.model_names import ModelName
from loopd.agents.contract import AgentError
from loopd.agents.errors import page_fault
from loopd.agents.resets import seconds_until_reset

# pydantic-ai knows the large providers' error codes; compatible servers say it only in words.
_OVERFLOW = re.compile(
    r"context[ _](length|window|size)|(prompt|input) is too long|too many (input )?tokens", re.IGNORECASE
)
_NO_TOOLS = re.compile(r"not support tool|tool choice requires|tools param requires", re.IGNORECASE)
_NO_MODEL = re.compile(r"(invalid|unknown|not a valid) model|model.{0,80}not (exist|found)", re.IGNORECASE)
_PROVIDERS_TROUBLE = (
    exceptions.ModelUnavailableError,
    exceptions.ModelServerError,
    httpx2.TransportError,
    EOFError,
)


def classify(error: Exception, model: ModelName) -> AgentError:
    provider, status, detail = model.provider, _status(error), _detail(error)
    if (retry_after := getattr(error, "retry_after", None)) is None:
        retry_after = seconds_until_reset(detail, time.time())
    if page := page_fault(str(getattr(error, "body", "")), status):
        return failure(page.kind, f"{model} failed, since {page.message}.", doubtful=page.doubtful)
    chosen_url = provider.url(os.environ)
    rejected = status in (400, 422)
    if isinstance(error, exceptions.ModelQuotaExceededError) or status == 402:
        message = f"The quota for {model} is used up ({detail}): add credit, or use another model."
        return failure("rate_limit", message, retry_after)
    if isinstance(error, exceptions.ModelRateLimitError) or status == 429:
        message = f"{model} is rate limited ({detail}): wait, or use another model."
        return failure("rate_limit", message, retry_after)
    if isinstance(error, exceptions.ModelAuthenticationError) or status in (401, 403):
        variable = provider.key_variable if provider.key(os.environ) else "its variable"
        return failure("auth", f"{provider.name} refused the API key ({detail}): check {variable}.")
    failed = f"{model} failed ({detail})."
    # The provider's own trouble, whatever its words are about. Not 500, which local servers give any error.
    if status > 500:
        return failure("outage", failed, retry_after)
    if (
        isinstance(error, exceptions.ModelContextWindowExceededError)
        or status == 413
        or _OVERFLOW.search(detail)
    ):
        message = f"The request is too long for {model} ({detail}): shorten it, or use a larger context."
        return failure("overflow", message)
    if _NO_TOOLS.search(detail):
        return failure("unknown_model", f"{model} can't call tools ({detail}): choose a model that can.")
    if (
        isinstance(error, exceptions.ModelNotFoundError)
        or status == 404
        or (rejected and _NO_MODEL.search(detail))
    ):
        also = f" and {provider.url_variable}" if chosen_url else ""
        return failure("unknown_model", f"{model} was not found ({detail}): check the model's name{also}.")
    if isinstance(error, exceptions.ModelConnectionError):
        url = chosen_url or provider.default_url
        cure = f"check that a server runs at {url} ({provider.url_variable})" if url else "check the network"
        return failure("outage", f"{model} can't be reached ({detail}): {cure}.", doubtful=True)
    # An error in the middle of a stream comes with no status of its own.
    lost = status in (408, 500) or isinstance(error, _PROVIDERS_TROUBLE)
    return failure("outage" if lost else "passing", failed, retry_after)


def is_rejection(error: Exception) -> bool:
    """The same request would get the same answer."""
    status = _status(error)
    rejections = (exceptions.UserError, exceptions.ModelRequestRejectedError)
    return isinstance(error, rejections) or (400 <= status < 500 and status not in (408, 409, 429))


def _status(error: Exception) -> int:
    return error.status_code if isinstance(error, exceptions.ModelHTTPError) else 0


def _detail(error: Exception) -> str:
    if not isinstance(error, exceptions.ModelHTTPError):
        return describe(error)
    body = error.body
    for key in ("error", "message"):
        if isinstance(body, dict):
            body = body.get(key, body)
    return safe_line(f"HTTP {error.status_code}: {body or 'no reason given'}", 300).rstrip(".")
