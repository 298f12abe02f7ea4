import asyncio

import pytest

from loopd.domain.commands import Command
from loopd.domain.environments import Redactor
from loopd.domain.watches import MOST_PUSHES, Batcher, Push, Watch
from loopd.engine.commands.messages import watch_message
from loopd.engine.commands.watcher import Watcher
from tests.commands.driving import quoted_lines

ENDLESS = b"x" * 50_000
ERRORS = Watch(filter="ERROR")


def until(pattern, **more):
    return Watch(until=pattern, until_action="keep", **more)


def pushes_for(watch, *reads, redact=str):
    pushes = []
    watcher = Watcher(watch, redact, pushes.extend, lambda: None)
    for data in reads:
        watcher.feed(data)
    watcher.finish()
    return [(push.kind, *push.lines) for push in pushes]


CASES = {
    "no filter": (Watch(), b"a\r\n \r\n\x1b[0m\r\nb\r\n", [("lines", "a", "b")]),
    "filter": (ERRORS, b"ok\r\nERROR 1\r\nerror 2\r\n", [("lines", "ERROR 1")]),
    "either case": (Watch(filter="É", ignore_case=True), "é\r\ne\r\n".encode(), [("lines", "é")]),
    "colour": (Watch(filter="^ERROR: x$"), b"\x1b[1mER\x1b[31mROR\x1b[0m: x\r\n", [("lines", "ERROR: x")]),
    "no match in an escape": (Watch(filter="31m|title"), b"\x1b]0;title\x07\x1b[31mred\r\n", []),
    "no match across lines": (Watch(filter=r"a\s+b|a[^x]b"), b"a\r\nb\na\rb\n", []),
    "text anchors": (Watch(filter=r"\Ab\z"), b"a\r\nb\r\nc\r\n", [("lines", "b")]),
    "bad bytes and controls": (ERRORS, b"ERROR \xff\x07\x00!\r\n", [("lines", "ERROR \ufffd!")]),
    "no last newline": (ERRORS, b"ERROR at the end", [("lines", "ERROR at the end")]),
    "progress bar": (
        Watch(),
        b"".join(b"\r%d%%" % n for n in range(501)) + b"\r\nok\r\n",
        [("lines", "500%", "ok")],
    ),
    "overwritten line": (ERRORS, b"ERROR\rfine \r\n", [("lines", "ERROR")]),
    "until in a progress bar": (until("^50%$"), b"10%\r50%\r90%\r\n", [("until", "50%")]),
    "until alone says one thing": (until("go"), b"a\r\ngo\r\nb\r\ngo\r\n", [("until", "go")]),
    "until is for whole lines": (until("^go$"), b"gone\r\n", []),
    "filter first": (
        until("go", filter="ERROR"),
        b"go\nERROR a\nERROR go\nx\nERROR go on\n",
        [("until", "ERROR a", "ERROR go"), ("lines", "ERROR go on")],
    ),
    "stop says no more": (Watch(filter="E", until="go"), b"E go\nE later\n", [("until", "E go")]),
    "a hundred a second": (ERRORS, b"ERROR\n" * 100, [("lines", *["ERROR"] * 20)]),
    "flood": (ERRORS, b"ERROR\n" * 101, [("flood",)]),
    "only matches make a flood": (ERRORS, b"ok\n" * 500 + b"ERROR\n", [("lines", "ERROR")]),
    "until through a flood": (Watch(filter="o", until="^go$"), b"no\n" * 500 + b"go\n", [("until", "go")]),
    "nested quantifiers": (Watch(filter="(a+)+$"), b"a" * 200 + b"!\n", []),
}


@pytest.mark.parametrize("read_size", [1, 3, 10_000])
@pytest.mark.parametrize(("watch", "output", "expected"), CASES.values(), ids=CASES)
async def test_pushes_do_not_depend_on_where_reads_end(watch, output, expected, read_size):
    reads = [output[start : start + read_size] for start in range(0, len(output), read_size)]
    assert pushes_for(watch, *reads) == expected


@pytest.mark.parametrize("split", range(0, 7, 2))
async def test_a_match_in_an_endless_line(split):
    reads = [ENDLESS, ENDLESS + b"needle"[:split], b"needle"[split:], *[ENDLESS] * 20]
    [(kind, line)] = pushes_for(until("needle"), *reads)
    assert kind == "until" and "xneedle" in line and len(line) < 1010


async def test_the_cuts_in_an_endless_line_are_not_its_ends():
    assert pushes_for(Watch(filter="^x|x$"), b"a", *[ENDLESS] * 5, b"z\n") == []


async def test_a_prompt_is_matched_without_a_newline_and_counted_once():
    pushes = asyncio.Queue()
    watcher = Watcher(until("word: $", filter="word"), str, pushes.put_nowait, lambda: None)
    watcher.feed(b"Password: ")
    assert await pushes.get() == [Push("until", ["Password:"])]
    watcher.feed(b"\r\n")
    watcher.finish()
    assert pushes.empty() and watcher.counters.matches == 1


@pytest.mark.parametrize(("line", "kept"), [("short", 20), ("é" * 250, 6), ("\ufffd" * 1000, 1)])
def test_a_push_is_bounded(line, kept):
    batcher = Batcher(ERRORS)
    for _ in range(50):
        batcher.add(line, 0)
    [push] = batcher.close_window()
    assert (len(push.lines), push.dropped, batcher.counters.dropped_lines) == (kept, 50 - kept, 50 - kept)
    command = Command(id="cmd-12345678", owner="user", title="🙂" * 999, command="x", cwd="/")
    assert len(watch_message(command, until("🙂" * 999), push._replace(kind="until")).text.encode()) <= 4096


def test_the_budget_ends_pushes_but_not_an_until():
    batcher, kinds = Batcher(until("go", filter=".")), []
    for window in range(40):
        if batcher.wants_lines:
            batcher.add("line", window * 2)
        kinds += [push.kind for push in batcher.close_window()]
    assert kinds == ["lines"] * MOST_PUSHES + ["budget"]
    assert (batcher.counters.state, batcher.counters.pushes) == ("budget-exhausted", 30)
    assert [push.lines for push in batcher.until_matched("go")] == [["go"]]


@pytest.mark.parametrize(("action", "kinds"), [("keep", ["flood", "until"]), ("stop", ["until"])])
def test_a_flood_that_ends_a_filter_is_told_although_until_follows_at_once(action, kinds):
    batcher = Batcher(Watch(filter="WARN|go", until="go", until_action=action))
    for _ in range(150):
        batcher.add("WARN", 0)
    pushes = batcher.until_matched("go") + batcher.close_window()
    assert ([push.kind for push in pushes], pushes[0].dropped, pushes[-1].lines) == (kinds, 150, ["go"])


@pytest.mark.parametrize("secret", ["Ab1" * 500, "BEGIN-OF-KEY\nAb1Ab1Ab1\nEND-OF-KEY", "Ab1" * 40])
@pytest.mark.parametrize("lead", [0, 950])
async def test_no_part_of_a_secret_is_pushed(secret, lead):
    output = f"ERROR {'.' * lead}{secret} tail\n".replace("\n", "\r\n").encode()
    [(_, *lines)] = pushes_for(Watch(), output, redact=Redactor({"MY_SECRET": secret}))
    assert "Ab1" not in str(lines) and lines[-1].endswith("[MY_SECRET] tail")


def test_a_steady_flow_under_the_limit_is_no_flood():
    batcher = Batcher(ERRORS)
    for number in range(1000):
        batcher.add("line", number / 99)
    assert batcher.counters.state == "active"


def badges(shared, command, expected):
    cards = shared.client.cards
    shared.client.wait(lambda: expected in cards["commands"].get(command.id, {}).get("description", ""))
    return cards["commands"][command.id]


@pytest.mark.parametrize("afterwards", ["sleep 600", "true"])
def test_until_stops_a_flood_with_one_message_in_all(sh, shared, afterwards):
    command = sh(f"seq 5000; echo finished; {afterwards}", watch_filter=".", watch_until="^fin", title="job")
    ended = command.ended()
    assert (ended["status"], ended["endReason"]) == ("terminated", "until")
    [message] = command.messages()
    assert message["text"].startswith('[watch "job"]') and quoted_lines(message)[-1] == "finished"
    assert (ended["watchState"]["state"], ended["watchState"]["droppedLines"]) == ("until-matched", 5000)
    node = badges(shared, command, "terminated · matched")
    assert node["finished"] and "loopd_command_remove" in node["actions"]


def test_a_flood_suspends_once_and_the_until_stays_armed(sh, shared):
    watch = {"watch_filter": ".", "watch_until": "go", "watch_until_action": "keep"}
    command = sh("seq 5000; read a; seq 5000; echo go", **watch)
    assert "Dropped: 5,000 lines" in command.message("watch_flood")["text"]
    badges(shared, command, "running · watch suspended · waiting for a match")
    assert shared.client.pill["text"] == "1 command"
    command.ok("write", input="\n")
    command.ended()
    assert [each["kind"] for each in command.messages()] == ["watch_flood", "watch_until", "command_exit"]


def test_a_watch_set_at_the_start_catches_the_first_line_and_says_only_that(shared):
    started = shared.ok("loopd_command_new_watched", command_line="echo ready; seq 500", watch_until="^ready")

    def heard():
        pushed = shared.client.received("loopd/inbox/message")
        return [each for each in pushed if each["subject"] == started["command_id"]]

    shared.client.wait(lambda: heard() and heard()[-1]["kind"] == "command_exit")
    assert [(each["kind"], quoted_lines(each)) for each in heard()[:-1]] == [("watch_until", ["ready"])]


def test_setting_replacing_and_clearing_a_watch(sh, shared):
    command = sh("stty -echo; echo A0; cat")
    view = command.view()
    view.see("A0")
    command.ok("watch", watch_filter="A")
    for line in ("A1", "B1", "A2"):
        command.ok("send_line", line=line)
    assert quoted_lines(command.message("watch_lines")) == ["A1", "A2"]
    badges(shared, command, "watching")
    shared.client.wait(lambda: "matches 2 · pushes 1 · dropped 0" in badges(shared, command, "")["tooltip"])

    assert command.call("watch", watch_filter="B", watch_until="[")["errorCode"] == "invalid_pattern"
    assert (command.record()["watchFilter"], command.record()["watchState"]["matches"]) == ("A", 2)

    state = command.ok("watch", watch_until="B")["command"]["watchState"]
    assert state == {"state": "active", "matches": 0, "pushes": 0, "droppedLines": 0, "untilMatched": False}
    badges(shared, command, "running · stops at a match")

    cleared = command.ok("watch", clear=True)["command"]
    assert (cleared["watchUntil"], cleared["watchState"]) == (None, None)
    view.type("B2\r\x04")
    assert view.ended()["endReason"] == "exit"
    assert [each["kind"] for each in command.messages()] == ["watch_lines", "command_exit"]
