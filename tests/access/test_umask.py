import stat

from tests.support.repos import make_repo


def test_children_get_the_umask_of_the_client_that_asked_for_them(loopd):
    make_repo(loopd.repo, {"a.txt": ""})
    loopd.run("status", umask=0o077)

    verify = "test -e by-worker && touch by-verify"
    loopd.run("run", "g", "--verify", verify, "--worker", "touch by-worker", "--task", "t", umask=0o027)
    for pty in ("true", "false"):
        arguments = f'{{"command": "touch", "args": ["pty-{pty}"], "pty": {pty}}}'
        loopd.run("call", "loopd_command_start", arguments, umask=0o002)
    loopd.until(
        lambda: all(each["status"] != "running" for each in loopd.ok("loopd_command_list")["commands"])
    )

    wanted = {"by-worker": 0o640, "by-verify": 0o640, "pty-true": 0o664, "pty-false": 0o664}
    assert {name: stat.S_IMODE((loopd.repo / name).stat().st_mode) for name in wanted} == wanted
