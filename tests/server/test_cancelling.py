"""A cancellation may come at any moment."""

import asyncio
import contextlib
import os
import select

import psutil
import pytest

from loopd.engine.background import cancel_and_wait
from loopd.processes.spawn import spawn
from loopd.workspace.git import Git
from tests.support.server import PATIENCE, Gate


async def run_shell(line, folder):
    argv = ["sh", "-c", f"{line}; true"]
    child = await spawn(argv, cwd=folder, env={"PATH": os.environ["PATH"]}, mark=str(folder), stdin=True)
    try:
        await child.wait()
    finally:
        await child.close()


async def run_git(line, folder):
    await Git(folder, {}).run("-c", f"alias.linger=!{line}; true", "linger", stdin=b"")


@pytest.mark.parametrize("turns", range(7))
@pytest.mark.parametrize("run", [run_shell, run_git])
@pytest.mark.slow
async def test_a_cancelled_start_ends_the_grandchild_that_holds_the_pipes(tmp_path, run, turns):
    os.mkfifo(tmp_path / "alive")
    earlier = set(psutil.Process().children())
    with open(os.open(tmp_path / "alive", os.O_RDONLY | os.O_NONBLOCK), "rb", buffering=0) as alive:
        running = asyncio.create_task(run("sh -c 'echo $$ >&3; exec sleep 1000' 3>alive", tmp_path))
        while set(psutil.Process().children()) <= earlier:
            await asyncio.sleep(0)
        for _ in range(turns):
            await asyncio.sleep(0)
        assert select.select([alive], [], [], PATIENCE)[0]  # the event loop stands still meanwhile
        grandchild = psutil.Process(int(alive.read(100)))
        try:
            running.cancel()
            await asyncio.wait([running], timeout=PATIENCE)
            assert running.cancelled()
            assert select.select([alive], [], [], PATIENCE)[0] and alive.read(1) == b""
        finally:
            with contextlib.suppress(psutil.NoSuchProcess):
                grandchild.kill()


async def test_a_cancelled_git_call_may_finish(tmp_path, monkeypatch):
    monkeypatch.setattr("loopd.workspace.git._LAST_MOMENT_SECONDS", PATIENCE)
    gate = Gate(tmp_path)
    running = asyncio.create_task(run_git(f"{gate.wait} && touch finished", tmp_path))
    with await asyncio.to_thread(gate.reached):
        running.cancel()
        for _ in range(10):
            await asyncio.sleep(0)
    await asyncio.wait([running])
    assert running.cancelled() and (tmp_path / "finished").exists()


async def test_a_task_whose_own_timeout_has_just_struck_is_cancelled_after_its_clean_up():
    cleaning, may_finish, cleaned = asyncio.Event(), asyncio.Event(), asyncio.Event()

    async def work():
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(0):
                try:
                    await asyncio.Future()
                finally:
                    cleaning.set()
                    await may_finish.wait()
                    cleaned.set()
        await asyncio.Future()

    working = asyncio.create_task(work())
    await cleaning.wait()
    asyncio.get_running_loop().call_soon(may_finish.set)
    async with asyncio.timeout(PATIENCE):
        await cancel_and_wait(working)
    assert working.cancelled() and cleaned.is_set()
