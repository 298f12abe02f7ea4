"""The inbox, and the path from it through a review."""

from xml.etree import ElementTree

import pytest

from loopd.domain.undoing import without_change
from tests.support.repos import make_repo

LINT = "ruff check --isolated --no-cache --select F401 --output-format concise ."
WORKER = """
if test -f alpha.py && grep -q 'import os$' alpha.py
then printf 'A = 10\\n\\nimport os  # noqa\\n' > alpha.py
elif echo "$LOOPD_TASK_TITLE" | grep -q Rename; then sed -i s/A/ALPHA/ alpha.py
fi
"""


@pytest.mark.parametrize(
    ("old", "new", "line", "undone"),
    [
        (b"a\nb\nc\n", b"A\nB\nc\n", 2, b"A\nb\nc\n"),
        (b"a\nb\nc\n", b"a\nskip\nb\nC\n", 2, b"a\nb\nC\n"),
        (b"a\nb\nc\nd\n", b"a\nc\nD\n", 2, b"a\nb\nc\nD\n"),
        (b"a\r\n\xff\r\n", b"a\r\n\xff # no\r\n", 2, b"a\r\n\xff\r\n"),
        (b"a\nb", b"a\n", 9, b"a\nb"),
        (b"a\n", b"a\n", 1, b"a\n"),
        (b"a\n", b"a\nnew\nskip\nnew\n", 3, None),
        (b"", b"skip\n", 1, b""),
    ],
)
def test_only_the_findings_own_change_is_undone(old, new, line, undone):
    assert without_change(old, new, line, 1) == undone


def test_from_the_inbox_through_undo_accept_and_a_remark_to_applied_work(loopd):
    make_repo(loopd.repo, {"alpha.py": "A = 1\n\nimport os\n"})

    def views():
        return loopd.lsp().subscribe()

    def inbox():
        return {node["label"]: node for node in views().cards["inbox"].values()}

    def stopped():
        loopd.until(lambda: loopd.ok("get_loop")["loop"]["outcome"] and inbox())
        loopd.ok("stop_loop")
        return loopd.ok("get_loop")["loop"]

    def finding():
        [node] = [node for node in inbox().values() if "accept_finding" in node["actions"]]
        return node

    loopd.ok("setup_loop", goal="Tidy", verify_command=LINT, worker=WORKER, isolate=True, max_attempts=1)
    loop = stopped()
    assert next(iter(inbox())) == "The check was weakened: Tidy"
    assert loop["id"] not in inbox()["The check was weakened: Tidy"]["tooltip"]
    [file] = loopd.ok("show_finding", **finding()["args"])["files"]
    assert ("noqa" in file["before"], "noqa" in file["after"]) == (False, True)

    assert "fails" in loopd.ok("undo_finding", **finding()["args"])["message"]
    assert [file["after"] for file in loopd.ok("task_diff")["files"]] == ["A = 10\n\nimport os\n"]
    assert loopd.ok("get_loop")["loop"]["findings"] == []
    assert next(iter(inbox())) == "Stopped: Tidy"

    loopd.ok("resume_loop")
    stopped()
    loopd.ok("accept_finding", **finding()["args"])
    assert list(inbox()) == [
        "Goal met: Tidy",
        "Read the summary",
        "See the whole change",
        "Apply to the checkout",
        "Open a pull request",
        "Discard the work",
    ]
    assert (views().pill["text"], views().pill["unseen"]) == ("Loop: goal met", 1)
    loopd.ok("mark_seen", loop_id=loop["id"])
    assert (views().pill["text"], views().pill["unseen"]) == ("", 0)

    assert loopd.call("add_remark", path="../x", line=1, text="No")["errorCode"] == "invalid_path"
    task = loopd.ok("add_remark", path="alpha.py", line=1, text="Rename it", quote="A = 10")["task"]
    assert (task["title"], task["files"]) == ("alpha.py:1: Rename it", ["alpha.py"])
    assert stopped()["outcome"] == "goal_met"
    [chart] = loopd.ok("get_charts", id=loopd.ok("get_loop_report")["document"]["id"])["charts"]
    assert ElementTree.fromstring(chart["svg"]).find("{*}polyline") is not None

    loopd.ok("apply_work")
    assert (loopd.repo / "alpha.py").read_text().startswith("ALPHA = 10")
    assert inbox() == {}
    offered = {tool for node in views().cards["progress"].values() for tool in node["actions"]}
    assert offered.isdisjoint({"resume_loop", "task_revert", "task_retry", "task_create", "undo_finding"})


def test_a_dismissed_message_stays_away_and_a_window_without_an_agent_is_led_to_set_up(loopd):
    make_repo(loopd.repo)
    refusal = loopd.call("list_choices", source="agents")
    assert [offer["tool"] for offer in refusal["offers"]] == ["loopd_init", "start_demo"]
    assert "--" not in refusal["message"]

    loopd.ok("loopd_command_start", command="false", title="broken")
    loopd.until(lambda: loopd.client.pill["unseen"] == 1)
    [node] = loopd.ok("subscribe_views")["cards"]["inbox"]["nodes"]
    assert node["label"].startswith('Command "broken" ') and node["args"]["command_id"] not in node["label"]
    loopd.ok("dismiss_message", message_id=node["id"])
    loopd.kill_server()
    assert loopd.ok("subscribe_views")["cards"]["inbox"]["nodes"] == []


def test_an_undo_takes_no_more_than_the_finding_is_about(loopd):
    tests = "def test_a():\n    assert 1\n"
    make_repo(loopd.repo, {"alpha.py": "import os\n", "tests/test_a.py": tests})
    module = "printf 'import re  # noqa\\n' > new.py; seq 30 >> new.py"
    worker = f": > alpha.py; {module}; mv tests/test_a.py tests/a.py.off"
    loopd.ok("setup_loop", goal="Tidy", verify_command=f"{LINT} && pytest", worker=worker, max_attempts=1)
    loopd.until(lambda: loopd.ok("get_loop")["loop"]["outcome"])
    loopd.ok("stop_loop")
    ids = {each["kind"]: each["id"] for each in loopd.ok("get_loop")["loop"]["findings"]}
    assert "by hand" in loopd.call("undo_finding", finding_id=ids["suppression_added"])["message"]
    assert len((loopd.repo / "new.py").read_text().splitlines()) == 31
    loopd.ok("undo_finding", finding_id=ids["test_weakened"])
    assert (loopd.repo / "tests/test_a.py").read_text() == tests
