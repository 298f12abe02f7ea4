"""What any version stored still opens whole, and what it published is still there."""

import contextlib
import json
import sqlite3

import pytest

from loopd import __version__
from loopd.discovery import import_all
from loopd.domain.state import Event
from tests.compatibility.fixtures import SAMPLES, VERSIONS, answer, copy_state, set_up, stand_ins
from tests.compatibility.interface import broken, facts
from tests.support.repos import commit


def known_part(new, old):
    """Without the members that were added since."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {name: known_part(value, old[name]) for name, value in new.items() if name in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return list(map(known_part, new, old))
    return new


def test_this_version_is_recorded():
    assert __version__ in VERSIONS, "run `python -m tests.compatibility.fixtures`"


@pytest.mark.parametrize("version", VERSIONS)
def test_its_state_gives_the_same_answers_and_its_loop_goes_on(loopd, version):
    set_up(loopd)
    swaps, state_dir = stand_ins(loopd), loopd.state_dir()
    copy_state(SAMPLES / version / "state", state_dir, {new: old for old, new in swaps.items()})
    for line in (SAMPLES / version / "answers.jsonl").read_text().splitlines():
        tool, arguments, then = json.loads(line)
        assert known_part(answer(loopd, swaps, tool, arguments), then) == then, tool

    # The fixture has no git objects, so make again the trees that its last loop saw.
    commit(loopd.repo, {"notes/a.txt": "good\n", "notes/b.txt": "good\n"})
    commit(loopd.repo, {"one": ""})
    loopd.ok("resume_loop", max_iterations=5)
    loopd.until(lambda: loopd.ok("get_loop")["loop"]["outcome"])
    loop = loopd.ok("get_loop")["loop"]
    assert (loop["outcome"], loop["iterations"]) == ("goal_met", 2)


@pytest.mark.parametrize("version", VERSIONS)
def test_no_field_of_its_events_is_dropped_in_reading(version):
    import_all("loopd.domain")
    uri = f"{(SAMPLES / version / 'state/events.db').as_uri()}?immutable=1"
    with contextlib.closing(sqlite3.connect(uri, uri=True)) as database:
        rows = database.execute("SELECT type, data FROM events").fetchall()
    assert len({kind for kind, _ in rows}) > 25
    for kind, data in rows:
        stored, read = json.loads(data), Event.kinds[kind].model_validate_json(data).model_dump(mode="json")
        assert known_part(read, stored) == stored, kind


@pytest.mark.parametrize("version", VERSIONS)
def test_its_interface_has_only_grown(version):
    assert broken(set((SAMPLES / version / "interface.txt").read_text().splitlines()), facts()) == []


@pytest.mark.parametrize(
    ("without", "added", "breaks"),
    [
        ("result get_loop.loop.outcome = goal_met", None, True),
        ("cli loopd run.--verify: value", None, True),
        ("config.limits.max_attempts: integer", None, True),
        ("argument setup_loop.goal is required", None, False),
        (None, "argument setup_loop.colour: string", False),
        (None, "argument setup_loop.colour is required", True),
        (None, "event LoopArmed.spec.colour is required", True),
        (None, "argument new_tool.colour is required", False),
    ],
)
def test_what_counts_as_a_break(without, added, breaks):
    old = set((SAMPLES / VERSIONS[0] / "interface.txt").read_text().splitlines())
    assert without is None or without in old
    assert bool(broken(old, (old | {added}) - {without, None})) == breaks
