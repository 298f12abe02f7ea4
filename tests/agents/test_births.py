import subprocess
import sys
import uuid

from loopd.processes import births
from loopd.processes.spawn import spawn
from loopd.processes.tree import end_leftovers


async def test_a_leftover_with_no_readable_mark_is_known_by_its_birth_and_a_stranger_is_not(tmp_path):
    prefix = f"{uuid.uuid4().hex}-"
    births.note_births_in(tmp_path / "births", prefix)
    unmarked = ["/usr/bin/env", "-i", "/bin/sh", "-c", "echo ready; read line"]
    ours = await spawn(unmarked, cwd=tmp_path, env={}, mark=f"{prefix}ours", stdin=True)
    with subprocess.Popen(unmarked, stdin=subprocess.PIPE, start_new_session=True) as stranger:
        (tmp_path / "births" / f"{prefix}reused").write_text(
            f"{stranger.pid} {births.birth_of(stranger.pid) - 1}"
        )
        await ours.stdout.readline()
        await end_leftovers(prefix)
        assert (await ours.wait() < 0, stranger.poll()) == (True, None)
    await ours.close()
    assert not list((tmp_path / "births").iterdir())


def test_native_windows_gets_one_line_that_names_wsl():
    code = "import sys; sys.platform = 'win32'; import loopd.cli.entry"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n"), "WSL" in done.stderr) == (1, 1, True)
