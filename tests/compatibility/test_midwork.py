"""Work that an earlier version had under way goes on by itself after an upgrade."""

import pytest

from tests.compatibility.fixtures import copy_state, stand_ins
from tests.compatibility.midwork import RECORDINGS, set_up_two_checkouts
from tests.support.repos import git, write


@pytest.mark.parametrize("version", sorted(path.name for path in RECORDINGS.iterdir()))
def test_a_loop_and_a_goal_go_on(loopd, version):
    set_up_two_checkouts(loopd)
    # The recording has no git objects, so make again the tree that the loop's first task left.
    write(loopd.repo, {"t1": "", "../go": "", "../other/begun": ""})
    git(loopd.repo, "add", "t1")
    git(loopd.repo, "write-tree")
    copy_state(RECORDINGS / version, loopd.state_dir(), {new: old for old, new in stand_ins(loopd).items()})

    loopd.until(lambda: loopd.ok("get_loop")["loop"]["outcome"])
    loopd.until(lambda: loopd.ok("inspect_background_goal")["goal"]["status"] != "active")
    loop, goal = loopd.ok("get_loop")["loop"], loopd.ok("inspect_background_goal")["goal"]
    assert (loop["outcome"], loop["iterations"], goal["status"], goal["turn"]) == (
        "goal_met",
        3,
        "complete",
        2,
    )
