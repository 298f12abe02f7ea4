"""What a version left behind when it was killed with a loop and a goal at work, in killed/<version>/.

`python -m tests.compatibility.midwork VERSION SERVER_FOLDER` records it from that version's `server/` folder.
"""

import contextlib
import sqlite3
import sys
import tempfile
from pathlib import Path

from tests.compatibility.fixtures import copy_state, set_up, stand_ins
from tests.support.repos import git
from tests.support.server import Loopd

RECORDINGS = Path(__file__).parent / "killed"
_WAIT = "test -e ../go || { touch ../waiting-$LOOPD_LOOP_ID$LOOPD_GOAL_ID; sleep 600; }"


def set_up_two_checkouts(loopd):
    set_up(loopd)
    git(loopd.repo, "worktree", "add", "-q", "--detach", loopd.repo.parent / "other")


def record(version, server_folder):
    with tempfile.TemporaryDirectory() as scratch:
        loopd = Loopd(scratch)
        loopd.env["PYTHONPATH"] = server_folder
        try:
            set_up_two_checkouts(loopd)
            assert loopd.run("--version").stdout.split() == ["loopd", version]
            worker = f"test $LOOPD_TASK_ID = t1 || {_WAIT}; touch $LOOPD_TASK_ID"
            loopd.ok(
                "setup_loop", goal="Make two", verify_command="test -e t2", tasks=["1", "2"], worker=worker
            )
            worker = f"""touch begun; {_WAIT}; touch done; loopd call complete_goal '{{"summary": "s"}}'"""
            other = str(loopd.repo.parent / "other")
            loopd.ok(
                "loopd_create_goal", objective="Finish", checks=["test -e done"], worker=worker, workdir=other
            )
            loopd.until(lambda: len(list(loopd.repo.parent.glob("waiting-*"))) == 2)
            _copy_live(loopd, RECORDINGS / version, stand_ins(loopd) | {server_folder: "/SERVER"})
        finally:
            loopd.close()


def _copy_live(loopd, target, swaps):
    with contextlib.closing(sqlite3.connect(loopd.state_dir() / "events.db")) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    copy_state(loopd.state_dir(), target, swaps)


if __name__ == "__main__":
    record(*sys.argv[1:])
