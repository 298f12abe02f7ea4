import pytest
from acp import RequestError

from loopd.agents.acp import turn as acp_turn
from loopd.agents.acp.faults import fault_of
from loopd.agents.acp.turn import Turn
from loopd.domain.turns import Fault
from tests.agents.listening import Recorder

LIMIT = Fault(kind="rate_limit", message="Slow down")


@pytest.mark.parametrize(
    ("code", "message", "data", "kind", "retry_after"),
    [
        (429, "slow down\nSuggested retry after 3600s.", None, "rate_limit", 3600),
        (-32603, "Rate limit reached for this API key. Try again in 250ms", None, "rate_limit", 0.25),
        (-32603, "Internal error: You've hit your limit", {"errorKind": "rate_limit"}, "rate_limit", None),
        (
            -32603,
            "Internal error",
            {"message": "Wait", "codexErrorInfo": "usageLimitExceeded"},
            "rate_limit",
            None,
        ),
        (-32603, "Internal error", {"details": "HTTP 429"}, "rate_limit", None),
        (-32000, "429 Too Many Requests", None, "rate_limit", None),
        (402, "Payment required", None, "rate_limit", None),
        (-32603, "API Error: 400 Your credit balance is too low", None, "rate_limit", None),
        (-32000, "Authentication required", None, "auth", None),
        (-32000, "Please log in", None, "auth", None),
        (401, '{"error": {"message": "no entry"}}', None, "auth", None),
        (500, "The model `x` does not exist", None, "unknown_model", None),
        (400, "API key not valid", None, "auth", None),
        (-32603, "Internal error: Incorrect API key provided", None, "auth", None),
        (-32603, "Internal error", {"errorKind": "model_not_found"}, "unknown_model", None),
        (400, "The input token count exceeds the maximum number of tokens allowed", None, "overflow", None),
        (-32603, "prompt is too long: 204290 tokens > 200000 maximum", None, "overflow", None),
        (-32603, "Internal error", {"errorName": "ContextOverflowError"}, "overflow", None),
        (-32603, "API Error: 529 Overloaded", None, "passing", None),
        (-32603, "API Error: 503 the authentication service is down", None, "passing", None),
        (-32603, "Unexpected token at line 429", None, "passing", None),
        (-32603, "EDQUOT: disk quota exceeded", None, "passing", None),
        (-32000, "Something broke", [1], "passing", None),
    ],
)
def test_an_error_is_classified(code, message, data, kind, retry_after):
    fault = fault_of(RequestError(code, message, data))
    assert (fault.kind, fault.retry_after) == (kind, retry_after)
    assert "\n" not in fault.message


def test_short_retries_are_sat_out_until_they_add_up():
    turn = Turn(Recorder())
    turn.retrying(LIMIT, 40)
    turn.take({"sessionUpdate": "agent_message_chunk", "content": {"text": "Through."}})
    turn.retrying(LIMIT, 40)
    assert not turn.interrupted.is_set()
    turn.retrying(LIMIT, 40)
    assert turn.interrupted.is_set()
    assert turn.result("cancelled", None).fault == LIMIT


async def test_a_retry_at_an_unknown_time_is_not_waited_for_long(monkeypatch):
    monkeypatch.setattr(acp_turn, "RETRY_PATIENCE_SECONDS", 0.01)
    turn = Turn(Recorder())
    turn.retrying(LIMIT, None)
    await turn.interrupted.wait()
    assert turn.result("end_turn", None).fault == LIMIT
