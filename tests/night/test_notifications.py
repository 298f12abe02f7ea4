"""What notifications say, and how they get through."""

import asyncio
import json

import pytest

from loopd.domain.agents import Identity
from loopd.domain.chat import Chat, Chats
from loopd.domain.environments import Redactor
from loopd.domain.inbox import Inbox, MessagePosted, Offer
from loopd.domain.loops.events import LoopArmed, LoopStopped, LoopWorked
from loopd.domain.loops.loop import Site, Spec
from loopd.domain.notice_texts import notice_of
from loopd.domain.pull_requests import PullRequest, PullRequestOpened
from loopd.domain.runs import Question, QuestionAsked, UsageRecorded
from loopd.domain.state import State
from loopd.domain.usage import Usage
from loopd.engine.clock import Clock
from loopd.engine.core import Engine
from loopd.engine.services import Services
from loopd.store.log import open_log
from tests.night.jobs import inbox, stored

SECRET = "made-up-Key-0123"
OUTPUT = "Traceback: def leaked(): pass"
URL = "https://example.invalid/acme/app/pull/7"


def notice(*events, kind="loop_outcome", subject="loop-1", goal="No mypy errors", **message):
    state = State([Chats(by_id={"chat-1": Chat(id="chat-1", checkout="/code/shop")})])
    spec = Spec(goal=goal, verify_command="mypy", identity=Identity(worker="x"), can_plan=False)
    site = Site(workdir="/code/shop", checkout="/code/shop")
    posted = MessagePosted(**{"owner": "user", "subject": subject, "kind": kind, "text": OUTPUT} | message)
    for event in (LoopArmed(loop_id="loop-1", owner="user", spec=spec, site=site), *events, posted):
        event.apply(state)
    [news] = state.of(Inbox).since(0)
    return notice_of(state, news, 1800, lambda subject, env, text: Redactor({"API_KEY": SECRET})(text))


def stopped(outcome):
    return LoopStopped(loop_id="loop-1", outcome=outcome, reason=OUTPUT)


def asked(subject):
    question = Question(id="q", subject=subject, owner="user", kind="question", text=OUTPUT)
    offer = Offer(title="Answer", tool="answer_question", args={"question_id": "q"})
    return notice(QuestionAsked(question=question), kind="question", subject=subject, offers=[offer])


@pytest.mark.parametrize(
    ("outcome", "event", "title", "predicate"),
    [
        ("goal_met", "ended", "Done", "met its goal"),
        ("blocked", "ended", "Blocked", "is blocked"),
        ("limit_reached", "ended", "Stopped", "stopped at a limit"),
        ("no_progress", "ended", "Stopped", "stopped because it made no progress"),
        ("oracle_tampered", "needs_review", "Needs a review", "stopped because its check was weakened"),
    ],
)
def test_an_ending_is_one_sentence_with_no_output_in_it(outcome, event, title, predicate):
    spent = UsageRecorded(subject="loop-1", run_id="r", usage=Usage(cost=1.2))
    assert notice(spent, LoopWorked(loop_id="loop-1", seconds=2040), stopped(outcome)).payload() == {
        "event": event,
        "id": "loop-1",
        "outcome": outcome,
        "title": f"{title} in shop",
        "text": f"“No mypy errors” {predicate}, after 34 min and $1.20.",
    }


def test_other_news():
    assert notice(stopped("stopped_by_user")) is notice(kind="command_exit") is None
    assert (asked("loop-1").text, asked("loop-1").due_at) == ("“No mypy errors” has a question for you.", 0)
    assert (asked("chat-1").text, asked("chat-1").due_at) == ("The chat has a question for you.", 1800)
    opened = PullRequestOpened(subject="loop-1", request=PullRequest(branch="b", url=URL, draft=False))
    assert notice(opened, kind="pull_request").text.endswith(f"to review: {URL}")
    assert notice(kind="pull_request_failed").title == "No pull request in shop"
    goal = f"Log in with \x1b[31m{SECRET}\n```\n{OUTPUT}\n```"
    assert notice(stopped("goal_met"), goal=goal).text == "“Log in with [API_KEY]” met its goal."


def test_a_dead_service_delays_nothing_and_gets_its_messages_after_a_restart(project, phone):
    loopd, hook = project.loopd, project.scratch / "hook"
    project.finish("test -e before", goal="Before any address was set", worker="touch before")
    loopd.configure(notify={"urls": [phone.url], "command": f"cat >> {hook}", "long_wait": 600})
    phone.status = 503
    goal = "$(touch injected) @everyone"
    done = project.finish("test -e done", goal=goal, worker="touch done")
    agent = project.agent(turns=[[{"fail": "rate_limit", "retry_after": 7200}]])
    held = project.arm("false", goal="Held up", agent=agent.name, tasks=["One"])
    project.until(lambda loop: loop["status"] == "waiting")
    phone.wait(lambda: phone.refused)
    project.ok("settle_loop", notifications=True)

    loopd.stop_server()
    phone.status = 200
    project.reconnect()
    project.ok("settle_loop", notifications=True)
    assert [title for title, _ in phone.wait_for(2)] == ["Done in repo", "Waiting in repo"]
    assert phone.messages[0][1] == "“$(touch injected) @\u200beveryone” met its goal."
    first, second = map(json.loads, project.lines("hook"))
    assert (first["id"], first["text"]) == (done["id"], f"“{goal}” met its goal.")
    assert (second["id"], second["event"]) == (held["id"], "waiting")
    assert not list(project.scratch.rglob("injected"))

    loopd.configure(notify={"urls": [f"nonsense://{phone.TOKEN}"], "command": "exit 4"})
    trial = project.run("doctor", "--notify")
    assert (trial.returncode, trial.stdout.splitlines()) == (
        1,
        [
            "✗ address 1 (nonsense)  Apprise can't use this address",
            "✗ notify.command        it exited with status 4",
        ],
    )
    assert phone.TOKEN.encode() not in stored(loopd) + repr(inbox(project)).encode()


async def test_a_full_disk_is_told_without_a_commit_and_only_once_an_hour(tmp_path, monkeypatch):
    hook, config = tmp_path / "hook", tmp_path / "config.toml"
    config.write_text(f'[notify]\ncommand = "cat >> {hook}"')
    events, state = await open_log(tmp_path / "events.db")
    engine, sendings = Engine(tmp_path, config, events, state, Clock()), []
    storage, spawn = Services(engine).storage, engine.background.spawn
    monkeypatch.setattr(engine.background, "spawn", lambda work: sendings.append(spawn(work)))
    await events.close()  # no commit can succeed
    for seconds in (0, 3599, 3600):
        monkeypatch.setattr(engine.clock, "now", lambda seconds=seconds: seconds)
        storage.failed.emit(f"{tmp_path} is full")
    assert await asyncio.gather(*sendings) == [None, None]
    assert [json.loads(line)["title"] for line in hook.read_text().splitlines()] == ["Loopd stands still"] * 2
    assert str(tmp_path) not in hook.read_text()
