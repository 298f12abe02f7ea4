"""`loopd run` on a real terminal."""

import pytest
from ptyprocess import PtyProcess

from loopd.domain.text import strip_escapes
from tests.support.loops import FIX, bad_files
from tests.support.server import Gate


def read_until(terminal, text):
    seen = b""
    while text not in strip_escapes(seen.decode(errors="replace")):
        seen += terminal.read()
    return strip_escapes(seen.decode(errors="replace"))


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(("answer", "code", "status"), [(b"s\n", 1, "stopped"), (b"\n", 0, "running")])
def test_the_card_is_live_and_ctrl_c_asks(project, answer, code, status):
    project.commit(bad_files(7))
    worker = f"test $LOOPD_TASK_ID = t1 || {Gate(project.scratch).wait}; {FIX}"
    argv = [*project.loopd.command, "run", "Tidy up", "--verify", "./lint.sh", "--worker", worker]
    terminal = PtyProcess.spawn(argv, cwd=project.folder, env=project.loopd.env)
    try:
        screen = read_until(terminal, "● Fix 2 problems")
        for part in ("running · 1/2 tasks", "7 → 2 problems", "left", "✓ Fix 5 problems"):
            assert part in screen
        terminal.sendintr()
        read_until(terminal, "[s]top the loop, [d]etach")
        terminal.write(answer)
        assert terminal.wait() == code
    finally:
        terminal.close(force=True)
    assert project.ok("get_loop")["loop"]["status"] == status
