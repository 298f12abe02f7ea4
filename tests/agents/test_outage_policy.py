"""The one policy for rate limits and outages, as stories: what happens at which second, and what follows."""

import pytest

from loopd.domain.agents import Identity
from loopd.domain.outages import Outages, after_answer, after_setback
from loopd.domain.state import State
from loopd.domain.turns import Fault

FAULTS = {
    "529": Fault(kind="outage", message="Overloaded"),
    "529 for 1 s": Fault(kind="outage", message="Overloaded", retry_after=1),
    "529 for a day": Fault(kind="outage", message="Overloaded", retry_after=86400),
    "refused": Fault(kind="outage", message="Refused", doubtful=True),
    "refused in mid-turn": Fault(kind="outage", message="Refused", doubtful=True, after_answers=True),
    "404": Fault(kind="unknown_model", message="No model", doubtful=True),
    "limit": Fault(kind="rate_limit", message="Slow down"),
    "limit for 2 h": Fault(kind="rate_limit", message="Slow down", retry_after=7200),
    "auth": Fault(kind="auth", message="No entry"),
    "crash": Fault(kind="crashed", message="Gone"),
}
STORIES = {
    "waits grow from a minute to half an hour": (
        "a",
        [(0, "529", f"a at {seconds}") for seconds in (60, 120, 240, 480, 960, 1800, 1800)],
    ),
    "an answer ends the outage": ("a", [(0, "529", "a at 60"), (60, "ok", "a"), (70, "529", "a at 130")]),
    "a server that is down sets no shorter or endless wait": (
        "a",
        [(0, "529 for 1 s", "a at 60"), (0, "529 for a day", "a at 1800")],
    ),
    "a limit ends when the provider says": ("a", [(0, "limit for 2 h", "a at 7200")]),
    "a wrong address is given up quickly, and afresh after a resume": (
        "a",
        [(0, "refused", "a at 2"), (2, "refused", "gives up"), (9, "refused", "a at 11")],
    ),
    "a server that has answered is waited for": (
        "a",
        [(0, "ok", "a"), (0, "refused", "a at 60"), (60, "refused", "a at 180"), (180, "404", "a at 420")],
    ),
    "an error of its own is an answer too": ("a", [(0, "529", "a at 60"), (60, "refused", "a at 180")]),
    "so is half a turn": ("a", [(0, "refused in mid-turn", "a at 60"), (60, "refused", "a at 180")]),
    "other faults are not the provider's": ("ab", [(0, "auth", None), (0, "crash", None), (0, "404", None)]),
    "each fallback is tried before any is tried again": (
        "abc",
        [(0, "529", "b"), (100, "529", "c"), (101, "529", "a"), (102, "529", "b at 160")],
    ),
    "the wait is for whoever is back first": ("ab", [(0, "limit for 2 h", "b"), (5, "limit", "b at 65")]),
    "the first agent takes over again when it is due": (
        "ab",
        [
            (0, "529", "b"),
            (30, "ok", "b"),
            (61, "ok", "a"),
            (62, "529", "b"),
            (99, "ok", "b"),
            (182, "ok", "a"),
        ],
    ),
    "a broken fallback doesn't end the work": (
        "ab",
        [(0, "529", "b"), (1, "auth", "a at 60"), (60, "529", "a at 180")],
    ),
    "a wrong address falls back, and is left for good": (
        "ab",
        [(0, "refused", "b"), (5, "ok", "a"), (6, "refused", "b"), (9999, "ok", "b")],
    ),
    "the work is given up when every address is wrong": (
        "ab",
        [(0, "refused", "b"), (5, "refused", "a"), (9, "refused", "b"), (15, "refused", "gives up")],
    ),
}


@pytest.mark.parametrize(("names", "story"), STORIES.values(), ids=STORIES)
def test_the_course_that_work_takes(names, story):
    state, choices = State(), [Identity(agent=name) for name in names]
    present = choices[0]
    for now, what, expected in story:
        if what == "ok":
            events, present = after_answer(state, "work", choices, present, now)
            told = present.agent
        elif course := after_setback(state, "work", choices, present, FAULTS[what], now):
            events, present = course.events, course.identity
            told = f"{present} at {course.wait.until:g}" if course.wait else present.agent
            told = "gives up" if course.gives_up else told
        else:
            events, told = [], None
        assert told == expected, (now, what)
        for event in events:
            event.apply(state)
        assert state.of(Outages).of("work").first_choice(present) == choices[0]


def test_an_outage_keeps_its_start():
    state, agent = State(), Identity(agent="a")
    for now in (100, 160, 280):
        course = after_setback(state, "work", [agent], agent, FAULTS["529"], now)
        course.events[0].apply(state)
    assert (course.wait.since, course.wait.tries) == (100, 3)
