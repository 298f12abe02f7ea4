import time
from datetime import UTC, datetime

import pytest

from loopd.agents.acp import turn as acp_turn
from loopd.agents.acp.faults import fault_of
from loopd.agents.acp.peer import RequestError
from loopd.agents.acp.turn import Turn
from loopd.agents.resets import seconds_until_reset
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
        (-32603, "API Error: 529 Overloaded", None, "outage", None),
        (-32603, "API Error: 503 the authentication service is down", None, "outage", None),
        (-32603, "Selected model is at capacity. Please try a different model.", None, "outage", None),
        (-32603, "We\u2019re currently experiencing high demand", None, "outage", None),
        (500, "An internal error has occurred", None, "outage", None),
        (-32603, "Internal error", {"errorKind": "server_error"}, "outage", None),
        (-32003, "Over the plan", None, "rate_limit", None),
        (-32603, "Your quota will reset after 2h13m5s.", None, "rate_limit", 7985),
        (-32603, "The response is too long", {"errorKind": "max_output_tokens"}, "unfinished", None),
        (-32603, "Unexpected token at line 429", None, "passing", None),
        (-32603, "EDQUOT: disk quota exceeded", None, "passing", None),
        (-32000, "Something broke", [1], "passing", None),
    ],
)
def test_an_error_is_classified(code, message, data, kind, retry_after):
    fault = fault_of(RequestError(code, message, data))
    assert (fault.kind, fault.retry_after) == (kind, retry_after)
    assert "\n" not in fault.message


@pytest.mark.parametrize(
    ("message", "doubtful"),
    [
        ("API Error: Unable to connect to API (ECONNREFUSED)", True),
        ("Connection failed: error sending request", True),
        ("TypeError: fetch failed", True),
        ("unexpected status 403 Forbidden: <!DOCTYPE html><title>Blocked</title>", True),
        ("unexpected status 404 Not Found: <html><h1>No route</h1></html>", True),
        ("unexpected status 502 Bad Gateway: <html><h1>Bad Gateway</h1></html>", False),
        ("API Error: 529 Overloaded", False),
    ],
)
def test_an_outage_is_doubtful_when_the_provider_itself_gave_no_answer(message, doubtful):
    fault = fault_of(RequestError(-32603, message))
    assert (fault.kind, fault.doubtful) == ("outage", doubtful)
    assert "<" not in fault.message


@pytest.mark.parametrize("spell", [float, lambda at: datetime.fromtimestamp(at, UTC).isoformat()])
def test_an_exceeded_quota_names_its_end(spell):
    fault = fault_of(RequestError(-32003, "Quota exceeded", {"resetsAt": spell(time.time() + 7200)}))
    assert (fault.kind, fault.retry_after) == ("rate_limit", pytest.approx(7200, abs=100))


@pytest.mark.parametrize(
    ("text", "zone", "hours"),
    [
        ("or try again at 3:41 PM.", "UTC", 3 + 41 / 60),
        ("or try again at 3:41\u202fPM.", "Europe/Berlin", 2 + 41 / 60),
        ("try again at Dec 30th, 2026 2:30 AM.", "UTC", 14.5),
        ("You've hit your 5-hour limit · resets 2:30am (UTC)", "Asia/Tokyo", 14.5),
        ("Limit reached ∙ resets 3pm (America/New_York)", "UTC", 8),
        ("resets 12am (UTC)", None, 12),
        ("You've hit your weekly limit · resets Jan 2, 12pm (UTC)", None, 96),
        ("resets Jan 2 at 12:30pm (UTC)", None, 96.5),
        ("Your limit will reset at 18:00 UTC", None, 6),
        ("You will regain access on 2027-01-01 at 00:00 UTC.", None, 60),
        ("Retry at 2026-12-29T15:00:00.000+02:00", None, 1),
        ("Claude AI usage limit reached|1798549200", None, 1),
        ("Your quota will reset after 2h15m0s.", None, 2.25),
        ("Try again in 1 day, 3 hours and 30 minutes.", None, 27.5),
        ("try again at 11:59 AM.", "UTC", None),
        ("try again at Feb 30th, 2027 1:00 AM", "UTC", None),
        ("try again at 25:00", "UTC", None),
        ("try again in 9999 days", None, None),
        ("retry after 3 more steps", None, None),
        ("It resets 2 counters", None, None),
    ],
)
def test_the_end_of_a_limit_is_read_from_its_words(text, zone, hours):
    noon = datetime(2026, 12, 29, 12, tzinfo=UTC).timestamp()
    assert seconds_until_reset(text, noon, zone) == (hours and pytest.approx(hours * 3600))


@pytest.mark.parametrize("reason", ["max_turn_requests", "max_tokens", "refusal", "novel_reason", None])
def test_only_end_turn_is_a_finished_turn(reason):
    turn = Turn(Recorder())
    turn.take({"sessionUpdate": "agent_message_chunk", "content": {"text": "I will now"}})
    assert turn.result("end_turn", None).status == "finished"
    result = turn.result(reason, None)
    assert (result.status, result.fault.kind) == ("failed", "unfinished")
    assert f"({reason})" in result.fault.message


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
