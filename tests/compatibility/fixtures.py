"""What each version stored and published, in samples/<version>/.

`python -m tests.compatibility.fixtures` records the present version's. Do that for each release, and never
change the folder of one that is out.
"""

import contextlib
import json
import shutil
import sqlite3
import sys
import tempfile
from pathlib import Path

from loopd import __version__
from loopd.domain.chat import chat_id_for
from tests.compatibility.interface import facts
from tests.support.fake_agent import FakeAgent
from tests.support.programs import ROOT
from tests.support.repos import make_repo
from tests.support.server import BIN, Loopd

SAMPLES = Path(__file__).parent / "samples"
VERSIONS = sorted(path.name for path in SAMPLES.glob("*"))
PROJECT = {
    "notes/a.txt": "BAD\n",
    "notes/b.txt": "BAD\n",
    "test_it.py": "def test_it():\n    assert 1 + 1 == 2\n",
}
# Offsets into files in which paths are swapped, and a listing of files in the checkout.
NOT_COMPARED = {"nextOffset", "documentEnd", "artifactSummary"}


def set_up(loopd):
    make_repo(loopd.repo, PROJECT)
    loopd.env["TZ"] = "UTC"


def stand_ins(loopd):
    """For whatever depends on where the server runs."""
    paths = {str(loopd.state_dir()): "/STATE", str(loopd.scratch): "/SCRATCH", str(BIN): "/BIN"}
    return paths | {chat_id_for(str(loopd.repo)): "CHAT_ID"}


def copy_state(source, target, swaps):
    """The database and the files beside it, with some text swapped for other."""
    target.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source / "events.db", target / "events.db")
    with contextlib.closing(sqlite3.connect(target / "events.db", isolation_level=None)) as database:
        for table in ("events", "snapshot"):
            database.executemany(f"UPDATE {table} SET data = replace(data, ?, ?)", swaps.items())
        database.execute("VACUUM")
    for path in (*source.glob("documents/*/*"), *source.glob("commands/*/*")):
        if path.is_file():
            copy = target / swapped(str(path.relative_to(source)), swaps)
            copy.parent.mkdir(parents=True, exist_ok=True)
            copy.write_bytes(swapped(path.read_bytes().decode(), swaps).encode())


def swapped(text, swaps):
    for old, new in swaps.items():
        text = text.replace(old, new)
    return text


def answer(loopd, swaps, tool, arguments):
    def comparable(members):
        return {name: value for name, value in members.items() if name not in NOT_COMPARED}

    return json.loads(swapped(json.dumps(loopd.ok(tool, **arguments)), swaps), object_hook=comparable)


def _use(loopd):
    """Leaves a bit of everything, all at rest. Returns the calls that read it back."""

    def calling(tool, **arguments):
        return {"call": tool, "with": arguments}

    def loop(**arguments):
        loop_id = loopd.ok("setup_loop", **arguments)["loop"]["id"]
        loopd.until(lambda: loopd.ok("get_loop", loop_id=loop_id)["loop"]["outcome"])
        return [(tool, {"loop_id": loop_id}) for tool in ("get_loop", "task_list")]

    goal_steps = [
        {"cost": 0.5},
        calling("report_goal_progress", summary="Read the notes.", next="Finish."),
        calling("complete_goal", summary="Done.", evidence="None."),
        calling("block_goal", reason="The check fails.", needed="A decision."),
    ]
    cheat = [
        {"write": {"test_it.py": None}},
        {"usage": 1200},
        calling("task_update", failed_approach="Deleting"),
    ]
    rules = [{"when": "Study", "steps": goal_steps}, {"when": "Mend", "steps": cheat}]
    fake = FakeAgent(loopd.scratch, rules=rules, turns=[[{"say": "Héllo."}]])
    loopd.configure(agents={"scripted": fake.settings})

    calls = loop(goal="Clean up", verify_command="! grep -rn BAD notes", worker="echo good | tee {files}")
    mending = {"verify_command": "false", "tasks": ["Try"], "max_iterations": 1, "isolate": True}
    calls += loop(goal="Mend the tests", agent="scripted", **mending)
    loopd.ok("discard_work")
    tasks = [{"id": "one", "title": "Première"}, {"id": "two", "title": "Second", "needs": ["one"]}]
    halfway = {"verify_command": "test -e two", "worker": "touch $LOOPD_TASK_ID", "max_iterations": 1}
    calls += loop(goal="Make two files", tasks=tasks, **halfway)

    loopd.ok("loopd_create_goal", name="study", objective="Study it", agent="scripted", checks=["false"])
    loopd.until(lambda: loopd.ok("list_background_goals")["goals"][0]["status"] == "blocked")
    loopd.until(lambda: not loopd.ok("inspect_background_goal")["goal"]["runtime"]["activeRunID"])
    loopd.ok("send_goal_input", message="Take the second way.")
    started = loopd.ok("loopd_command_start", command="sh", args=["-c", "echo up; exit 3"], watch_filter="up")
    loopd.until(lambda: loopd.ok("loopd_command_list")["commands"][0]["status"] == "exited")
    loopd.ok("follow_chat")
    loopd.ok("send_chat_message", message="Hello", agent="scripted")
    loopd.until(lambda: not loopd.ok("open_chat")["chat"]["busy"])
    command = ("loopd_command_get", {"command_id": started["command_id"]})
    return [*calls, command, *((tool, {}) for tool in ("inspect_background_goal", "open_chat", "read_inbox"))]


def record(folder):
    with tempfile.TemporaryDirectory() as scratch:
        loopd = Loopd(scratch)
        try:
            set_up(loopd)
            calls, swaps, state_dir = _use(loopd), stand_ins(loopd), loopd.state_dir()
            answers = [answer(loopd, swaps, *call) for call in calls[:-1]]
            loopd.stop_server()
            shutil.rmtree(folder, ignore_errors=True)
            copy_state(state_dir, folder / "state", swaps)
            answers.append(answer(loopd, swaps, *calls[-1]))  # reading the inbox empties it
        finally:
            faults = loopd.close()
    assert not faults, faults
    lines = (json.dumps([*call, result]) + "\n" for call, result in zip(calls, answers, strict=True))
    (folder / "answers.jsonl").write_text("".join(lines))
    (folder / "interface.txt").write_text("".join(f"{fact}\n" for fact in sorted(facts())))
    local = (str(loopd.scratch), str(ROOT), sys.base_prefix + "/")
    for path in filter(Path.is_file, folder.rglob("*")):
        assert not any(text.encode() in path.read_bytes() for text in local), f"{path} names a local path"


if __name__ == "__main__":
    record(SAMPLES / __version__)
