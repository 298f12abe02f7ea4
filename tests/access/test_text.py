"""Titles, file names and output stay text in shells, git's arguments, terminals and Markdown."""

import contextlib
import os
import pty
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from markdown_it import MarkdownIt

from tests.support.fake_agent import FakeAgent
from tests.support.repos import git, make_repo
from tests.support.server import Loopd

ESCAPES = "\x1b]0;title\x07\x1b[5;35m\x9b2J"
MARKUP = "![i](http://example.invalid/i) <b>b</b> [l](x) <http://example.invalid> | [blink]r[/blink] `c"
ODD = f"odd{ESCAPES} {MARKUP}"
NAMES = [
    "$(touch ran).txt",
    "`touch ran`.txt",
    "a;touch ran;.txt",
    "'; touch ran; '.txt",
    '"; touch ran; ".txt',
    "--output=ran",
    "*.txt",
]


def test_shells_and_git_take_names_as_names(loopd):
    title = "--output=ran $(touch ran) `touch ran` '\"; touch ran # @{-1}..~^:*"
    make_repo(loopd.repo, dict.fromkeys(NAMES, "BAD\n") | {"bystander.txt": "BAD\n"})
    loopd.ok(
        "setup_loop",
        goal=title,
        verify_command="test -e title.log",
        task_verify="! grep BAD {files}",
        worker='for name in {files}; do echo good > "$name"; done; printf %s "$LOOPD_TASK_TITLE" > title.log',
        tasks=[{"id": "--all", "title": title, "files": NAMES, "worktree": "-x $(touch ran)"}],
        isolate=True,
    )
    loopd.ok("read_inbox", wait_seconds=100)
    loop = loopd.ok("get_loop")["loop"]
    assert loop["outcome"] == "goal_met", loop
    assert git(loopd.repo, "log", "-1", "--format=%s", loop["branch"]) == title
    changed = {each["path"] for each in loopd.ok("task_diff", task_id="--all")["files"]}
    assert changed == {*NAMES, "title.log"}
    loopd.ok("apply_work")
    contents = {path.name: path.read_text() for path in loopd.repo.iterdir() if path.is_file()}
    assert contents == dict.fromkeys(NAMES, "good\n") | {"bystander.txt": "BAD\n", "title.log": title}
    assert not list(loopd.scratch.rglob("ran"))


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    """A loop, a goal, a command and a chat, with escapes and markup in all that they were given or said."""
    loopd = Loopd(tmp_path_factory.mktemp("odd"))
    name = f"test_odd{ESCAPES}<b>[l](x).py"
    make_repo(loopd.repo, {name: "def test_a():\n    assert 1\n", "plan.md": f"- [ ] {ODD}\n", "out": ODD})
    said = [{"say": ODD}, {"think": ODD}, {"shell": "cat out"}]
    calls = {
        "task_create": {"id": "odd\x9b2J", "title": ODD, "description": ODD},
        "task_update": {"failed_approach": ODD, "status": "blocked"},
        "report_goal_progress": {"summary": ODD, "next": ODD, "evidence": ODD},
        "block_goal": {"reason": ODD, "needed": ODD},
    }
    steps = [{"call": tool, "with": arguments} for tool, arguments in calls.items()]
    rules = [
        {"when": "Loopy", "steps": [{"write": {name: f"# {ODD}\n"}}, *steps[:2], *said]},
        {"when": "Goaly", "steps": [*said, *steps[2:]]},
    ]
    loopd.configure(
        agents={"fake": FakeAgent(loopd.scratch, rules=rules, turns=[said], models=[ODD]).settings}
    )
    loop = {
        "verify_command": f"cat out; false # {ODD}",
        "tasks": [ODD],
        "protect": [ODD],
        "max_iterations": 1,
    }
    loopd.ok("setup_loop", goal=f"Loopy {ODD}", agent="fake", **loop)
    loopd.until(lambda: loopd.ok("get_loop")["loop"]["outcome"])
    loopd.ok("loopd_create_goal", name=ODD, objective=f"Goaly {ODD}", agent="fake", checks=[f"false # {ODD}"])
    loopd.until(lambda: loopd.ok("inspect_background_goal")["goal"]["status"] == "blocked")
    loopd.ok("loopd_command_start", title=f"job {ODD}", command="echo", args=[ODD])
    loopd.until(lambda: loopd.ok("loopd_command_list")["commands"][0]["status"] == "exited")
    yield loopd
    assert not loopd.close()


def on_a_terminal(loopd, arguments):
    master, slave = pty.openpty()
    process = loopd.start(*arguments, stdout=slave, stderr=slave)
    os.close(slave)
    output = b""
    with contextlib.suppress(OSError):
        while data := os.read(master, 2**16):
            output += data
    os.close(master)
    process.wait()
    return output.decode(errors="replace")


@pytest.mark.slow
@pytest.mark.xdist_group("odd")
def test_no_command_passes_an_escape_to_the_terminal(odd):
    command_id = odd.ok("loopd_command_list")["commands"][0]["id"]
    reading = """status, watch, report, diff, logs, logs --verify, task list, plan plan.md, inbox, goal list,
        goal inspect, goal follow, goal transcript, goal models --agent fake, cmd list, call get_loop"""
    commands = [line.split() for line in reading.split(",")]
    commands += [
        ["cmd", "logs", command_id],
        ["chat", "--agent", "fake", ODD],
        ["stop", ODD],
        ["cmd", "kill", ODD],
    ]
    changing = [
        ["task", "add", ODD],
        [
            "goal",
            "start",
            ODD,
            "--read-only",
            "--agent",
            "fake",
            "--check",
            ODD,
            "--protect",
            ODD,
            "--manual",
        ],
        ["run", ODD, "--verify", f"false # {ODD}", "--worker", f"sleep 600 # {ODD}", "--force", "--detach"],
    ]
    with ThreadPoolExecutor(2) as pool:
        outputs = list(pool.map(lambda arguments: on_a_terminal(odd, arguments), commands))
    outputs += [on_a_terminal(odd, arguments) for arguments in changing]
    printed = dict(zip((" ".join(each[:2]) for each in commands + changing), outputs, strict=True))
    assert {name: text for name, text in printed.items() if "odd" not in text or "Traceback" in text} == {}
    # Rich's own colours are harmless; a title, a link, blinking or a C1 control can only be the data's.
    passed_on = re.compile(r"\x1b\]|\x1b\[5[;m]|[\x07\x80-\x9f]")
    assert {name: text for name, text in printed.items() if passed_on.search(text)} == {}


@pytest.mark.xdist_group("odd")
def test_cards_messages_and_documents_are_plain(odd):
    views = odd.ok("subscribe_views")
    nodes = [node for card in views["cards"].values() for node in card["nodes"]]
    texts = [node[field] for node in nodes for field in ("label", "description", "tooltip")]
    texts += [
        views["pill"]["tooltip"],
        *(each["text"] for each in odd.client.received("loopd/inbox/message")),
    ]
    loop_id = min(odd.ok("loopd_status")["loops"], key=lambda loop: loop["goal"][0] != "L")["id"]
    for tool in ("get_loop_report", "get_loop_transcript", "get_verify_output"):
        texts += [odd.ok(tool, loop_id=loop_id)["document"][field] for field in ("title", "text")]
    assert sum("odd" in text for text in texts) > 15
    assert [text for text in texts if re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", text)] == []


@pytest.mark.xdist_group("odd")
def test_the_report_makes_no_link_image_or_html(odd):
    [outcome] = [
        each for each in odd.client.received("loopd/inbox/message") if each["kind"] == "loop_outcome"
    ]
    report = odd.ok("get_loop_report", loop_id=outcome["subject"])["document"]["text"]
    html = MarkdownIt("commonmark").enable("table").render(report)
    layout = {"h1", "h2", "p", "ul", "li", "strong", "code", "table", "thead", "tbody", "tr", "th", "td"}
    assert set(re.findall(r"<(\w+)", html)) <= layout
    assert html.count("![i](http://example.invalid/i) &lt;b&gt;b&lt;/b&gt;") >= 4
