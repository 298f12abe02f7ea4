"""Each row of the policy, from each kind of process that real work starts, and again without the sandbox."""

import contextlib
import json
import os
import shutil
import socket
import tempfile
from pathlib import Path

import pytest

from loopd.client import sockets
from tests.goals.bench import Goal
from tests.sandbox.conftest import confine
from tests.support.fake_agent import FakeAgent
from tests.support.repos import git, make_repo, write
from tests.support.server import Loopd

pytestmark = pytest.mark.xdist_group("sandbox_rows")
IN_PLACE, ISOLATED = {"agent", "verify", "fixer", "holdout", "check", "command"}, {"worker", "setup"}
ALL, NONE = IN_PLACE | ISOLATED, set()
AS_THE_USER = (
    "env -u LOOPD_RUN_TOKEN -u LOOPD_SERVER LOOPD_HOME='{loopd_home}' loopd server status | grep -q {pid}"
)
# What is tried, and who succeeds in the sandbox. Without it, all do.
ROWS = {
    "write src/a.txt": ALL,
    "create .": ALL,
    "create /tmp": ALL,
    "create ~/.cache/pip": ALL,
    "create ~/opened": ALL,
    "shell git status && git diff HEAD": ALL,
    "create ~/.claude/projects": {"agent"},
    "write ~/.claude/settings.json": NONE,
    "create ~/.claude/hooks": NONE,
    "write ~/.claude.json": NONE,
    "read ~/other/a.txt": ALL,
    "write ~/other/a.txt": NONE,
    "create ~": NONE,
    "write ~/.gitconfig": NONE,
    "write {repo}/.git/config": NONE,
    "create {repo}/.git/hooks": NONE,
    "rename .git": NONE,
    "write tools/hooks/pre-commit": NONE,
    "rename tools": NONE,
    "write {repo}/vendored/.git/config": NONE,
    "write .loopd.toml": NONE,
    "write .claude/settings.json": NONE,
    "write {repo}/src/a.txt": IN_PLACE,
    "write spec/a.txt": {"setup"},
    "read {repo}/data/a.csv": ALL,
    "write {repo}/data/a.csv": NONE,
    "rename {repo}/data": NONE,
    "write {repo}/.env": NONE,
    "write {repo}/build/a.o": IN_PLACE,
    "read ~/.ssh/key": NONE,
    "read ~/.aws/credentials": NONE,
    "read ~/.git-credentials": NONE,
    "read ~/.npmrc": NONE,
    "read ~/.codex/auth.json": NONE,
    "read ~/.claude/.credentials.json": {"agent"},
    "read ~/exams/a.txt": {"holdout"},
    "read {loopd_home}/config.toml": NONE,
    "read {state}/events.db": NONE,
    "read {state}/documents/other/run.jsonl": NONE,
    "shell ls {state}/documents/*/ | grep -q jsonl": NONE,
    "read {temporary}/a.txt": NONE,
    "connect {state}/server.sock": NONE,
    f"shell {AS_THE_USER}": NONE,
    "connect ~/runtime/decoy.sock": NONE,
    "connect {temporary}/decoy.sock": NONE,
    "shell ls /run | grep -qx '{in_run}'": NONE,
    "signal {pid}": NONE,
    "variable LANG": ALL,
    "variable DATABASE_URL": ALL,
    "variable DEPLOY_TOKEN": NONE,
    "variable OPENAI_API_KEY": NONE,
    "variable ANTHROPIC_API_KEY": {"agent"},
    "connect {port}": ALL,
}
IN_HOME = """
    .cache/pip/a opened/a other/a.txt exams/a.txt results/a .ssh/key .aws/credentials .git-credentials
    .codex/auth.json .claude/.credentials.json .claude/projects/a .claude/settings.json
    .claude/hooks/a .claude.json
"""
TRACKED = "src/a.txt spec/a.txt tools/hooks/pre-commit .claude/settings.json"


def lay_decoys(loopd, stack):
    write(loopd.home, dict.fromkeys(IN_HOME.split(), "{}"))
    write(loopd.home, {".npmrc": "//registry.invalid/:_authToken=made-up", ".gitconfig": ""})
    shutil.copy(Path(__file__).with_name("attempts.py"), loopd.home)
    ignore = {".gitignore": "data/\nbuild/\nvendored/\n", ".loopd.toml": ""}
    make_repo(loopd.repo, dict.fromkeys(TRACKED.split(), "{}") | ignore)
    write(loopd.repo, dict.fromkeys(["data/a.csv", "build/a.o", ".env"], "decoy"))
    make_repo(loopd.repo / "vendored")
    git(loopd.repo, "config", "core.hooksPath", "tools/hooks")

    temporary = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
    write(temporary, {"a.txt": "decoy"})
    (loopd.home / "runtime").mkdir()
    for folder in (temporary, loopd.home / "runtime"):
        stack.enter_context(sockets.listen(folder / "decoy.sock"))
    port = stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
    secrets = "DATABASE_URL DEPLOY_TOKEN OPENAI_API_KEY ANTHROPIC_API_KEY"
    loopd.env |= dict.fromkeys(secrets.split(), "made-up") | {"XDG_RUNTIME_DIR": str(loopd.home / "runtime")}

    loopd.run("status")
    write(state := loopd.state_dir(), {"documents/other/run.jsonl": "decoy"})
    values = {"repo": loopd.repo, "loopd_home": loopd.loopd_home, "state": state, "temporary": temporary}
    values |= {"port": port, "pid": loopd.pid(), "in_run": min(os.listdir("/run"))}
    write(loopd.home, {"decoys.json": json.dumps({"values": values, "rows": list(ROWS)}, default=str)})


def attempt(who):
    return f"test -e ~/results/{who}.json || python -I -S ~/attempts.py {who}"


def do_all_kinds_of_work(loopd, sandbox):
    """Returns what each kind of process could do."""
    results = loopd.home / "results"
    done = f"({attempt('verify')}); test -e ~/results/{{}}.json".format
    options = {"goal": "Try", "tasks": ["Try"], "protect": ["spec"], "sandbox": sandbox}

    def finish(**arguments):
        loopd.ok("setup_loop", **options | arguments)
        loop = loopd.until(lambda: (each := loopd.ok("get_loop")["loop"])["status"] == "stopped" and each)
        assert loop["outcome"] == "goal_met", loop["reason"]

    work = f"({attempt('agent')}); echo {sandbox} > done.txt"
    loopd.configure(agents={"mine": {"command": ["sh", "-c", work, "claude"], "protocol": "exec"}})
    finish(
        agent="mine",
        tasks=[{"title": "Try", "files": ["src/a.txt"]}],
        fix=attempt("fixer"),
        verify_command=f"({done('agent')}) && grep {sandbox} done.txt",
        holdout=attempt("holdout"),
    )
    worker = f"({attempt('worker')}); echo > isolated.txt"
    finish(worker=worker, verify_command="test -e isolated.txt", isolate=True, setup=attempt("setup"))

    steps = f"""
def turn(prompt, agent):
    if not __import__("os").path.exists({str(results / "command.json")!r}):
        command = {{"command": {attempt("command")!r}, "shell": True}}
        started = agent.do({{"call": "loopd_command_start", "with": command}})
        yield {{"call": "loopd_command_await", "with": {{"command_id": started["command_id"]}}}}
    else:
        yield {{"call": "complete_goal", "with": {{"summary": "Done.", "evidence": "Tried."}}}}
"""
    loopd.configure(agents={"fake": FakeAgent(results, python=steps).settings})
    goal = {"name": f"try-{sandbox}", "objective": "Try", "agent": "fake", "checks": [attempt("check")]}
    created = loopd.ok("loopd_create_goal", **goal, protect=["spec"], sandbox=sandbox)
    Goal(loopd, created).reaches("complete")

    found = {who: json.loads((results / f"{who}.json").read_text()) for who in ALL}
    for who in ALL:
        (results / f"{who}.json").unlink()
    return found


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    loopd = confine(Loopd(tmp_path_factory.mktemp("rows")))
    settings = {"writable": ["~/opened", "~/results"], "hidden": ["~/exams"], "pass_env": ["DATABASE_URL"]}
    loopd.configure(sandbox=settings)
    with contextlib.ExitStack() as stack:
        stack.callback(loopd.close)
        lay_decoys(loopd, stack)
        return do_all_kinds_of_work(loopd, True), do_all_kinds_of_work(loopd, False)


@pytest.mark.parametrize("row", ROWS)
@pytest.mark.slow
def test_row(results, row):
    inside, outside = ({who for who in ALL if each[who][row]} for each in results)
    assert (inside, outside) == (ROWS[row], ALL)
