import asyncio
import errno
import gc
import os
import threading

import psutil
import pytest

from loopd.domain.inbox import Inbox
from loopd.engine.commands.service import CommandService
from loopd.engine.commands.session import Session


@pytest.fixture
def service(inside):
    return inside.services.commands


async def listed(inside, caller):
    return [command["id"] for command in (await inside.call("list", caller))["commands"]]


async def test_who_sees_which_commands(inside):
    first, second = inside.caller("owner", "first"), inside.caller("owner", "second")
    worker, neighbour = (inside.caller("goal_worker", "first", goal) for goal in ("goal-1", "goal-2"))
    owned = await inside.sh("cat", first, goal_id="goal-1")
    worked = await inside.sh("cat", worker)
    assert await listed(inside, inside.caller()) == await listed(inside, first) == [owned, worked]
    assert await listed(inside, worker) == [worked]
    assert await listed(inside, second) == await listed(inside, neighbour) == []
    verbs = ("get", "interrupt", "terminate", "kill", "restart", "remove")
    for caller, command_id in ((second, owned), (worker, owned), (neighbour, worked)):
        for verb, arguments in [("write", {"input": "x"}), *((verb, {}) for verb in verbs)]:
            result = await inside.call(verb, caller, command_id=command_id, **arguments)
            assert result["errorCode"] == "not_found"
    assert (await inside.call("start", worker, command="cat", goal_id="goal-2"))["errorCode"] == "forbidden"
    for role in ("goal_reader", "task_worker", "planner"):
        assert (await inside.call("start", inside.caller(role), command="cat"))["errorCode"] == "forbidden"


async def test_a_workers_command_has_no_token_and_sends_no_messages(inside, service):
    worker = inside.caller("goal_worker", "first", "goal-1", LOOPD_RUN_TOKEN="made-up", MINE="kept")
    command_id = await inside.sh('echo "<$LOOPD_RUN_TOKEN> $MINE"; exit 4', worker, watch_filter=".")
    awaited = await service.wait_for(command_id)
    assert "exited with code 4" in awaited.evidence and awaited.evidence.endswith("\n> <> kept")
    assert inside.engine.state.of(Inbox).posted == 0


async def test_a_goal_ends_only_its_workers_commands(inside, service):
    await inside.sh("cat", inside.caller("goal_worker", "user", "goal-1"))
    await inside.sh("cat", inside.caller("goal_worker", "user", "goal-2"))
    await inside.sh("cat", goal_id="goal-1")
    await service.end_for_goal("goal-1")
    statuses = [command["status"] for command in (await inside.call("list"))["commands"]]
    assert statuses == ["terminated", "running", "running"]


async def test_waiting_for_lines_past_and_future(inside, service):
    script = r"stty -echo; printf '\033[1mPast\033[0m\nfut'; read a; echo ure; read b; printf last"
    command_id = await inside.sh(script)

    def waiting(until, **options):
        return asyncio.create_task(service.wait_for(command_id, until=until, **options))

    assert (await waiting("fut")).matched
    past = await waiting("^past$", ignore_case=True)
    assert past.matched and "is running" in past.evidence and "\n> Past\n" in past.evidence
    future, last, never, abandoned = map(waiting, ["^future$", "^last$", "never", "never"])
    await inside.call("write", command_id=command_id, input="\n")
    assert (await future).matched and not last.done()
    abandoned.cancel()
    await inside.call("write", command_id=command_id, input="\n")
    assert (await last).matched
    assert not (await never).matched and "exited with code 0" in never.result().evidence
    assert (await waiting("^last$")).matched and not (await waiting("never")).matched


async def test_evidence_repeats_no_env_value_not_even_after_a_restart(inside, service):
    command_id = await inside.sh('echo "to $DSN"', env={"DSN": "postgres://made:up@db"})
    assert "> to [DSN]" in (await service.wait_for(command_id, until="^to")).evidence
    await service.wait_for(command_id)
    later = await CommandService(inside.engine).wait_for(command_id, until="^to")
    assert later.matched and "exited with code 0" in later.evidence and "made:up" not in later.evidence


async def test_waiting_for_a_command_that_is_removed(inside, service):
    command_id = await inside.sh("seq 100000; cat")
    evidence = (await service.wait_for(command_id, until="^100000$")).evidence
    assert 4096 < len(evidence) < 6000 and evidence.endswith("> 99999\n> 100000")
    waiting = asyncio.create_task(service.wait_for(command_id))
    await inside.call("terminate", command_id=command_id, remove=True)
    assert "SIGTERM" in (await waiting).evidence
    assert "was removed" in (await service.wait_for(command_id, until="x")).evidence


async def test_without_a_pty_to_be_had_a_command_runs_on_pipes(inside, service, monkeypatch):
    def none_left():
        raise OSError(errno.ENOSPC, "out of pty devices")

    monkeypatch.setattr(os, "openpty", none_left)
    result = await inside.call("start", command="sh", args=["-c", "test -t 0 || echo piped"])
    assert result["capabilities"]["resize"] is False and "pipes" in result["warnings"][0]
    assert (await service.wait_for(result["command_id"], until="^piped")).matched


async def test_a_start_that_cannot_be_recorded_leaves_no_process(inside, service, monkeypatch):
    async def full_disk(*events):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = set(psutil.Process().children())
    with monkeypatch.context() as patch:
        patch.setattr(inside.engine.journal, "commit", full_disk)
        assert "No space" in (await inside.call("start", command="cat"))["message"]
    assert set(psutil.Process().children()) <= before and not service.busy()


@pytest.mark.slow
async def test_500_starts_and_removals_leak_nothing(inside, service, tmp_path):
    (tmp_path / "broken").write_text("#!/no/such/interpreter\n")
    (tmp_path / "broken").chmod(0o755)

    async def cycle(number):
        options = {"pty": number % 5 > 0, "watch_filter": "x", "timeout_seconds": 600}
        command_id = await inside.sh("printf x; exec cat" if number % 2 else "echo x", **options)
        if number % 2 == 0:
            await service.wait_for(command_id)
        if number % 25 == 0:
            assert (await inside.call("start", command="./broken"))["errorCode"] == "spawn_failed"
        assert (await inside.call("terminate", command_id=command_id, remove=True))["ok"]

    def census():
        me = psutil.Process()
        waiters = [thread for thread in threading.enumerate() if "_wait" in thread.name]
        for thread in waiters:
            thread.join(60)
        return (
            me.num_fds(),
            set(me.children()),
            len(asyncio.all_tasks()),
            sum(map(threading.Thread.is_alive, waiters)),
        )

    await cycle(0)
    gc.collect()
    before = census()
    for batch in range(0, 500, 10):
        await asyncio.gather(*map(cycle, range(batch, batch + 10)))
    assert census() == before
    assert not service.sessions and not list((tmp_path / "commands").iterdir())
    gc.collect()
    assert not [
        each for each in gc.get_objects() if type(each) is Session and each.command.cwd == str(tmp_path)
    ]
