"""Keeping the machine from idle sleep while there is work, where the system offers that."""

import asyncio
import os
import shutil
from pathlib import Path

from loopd.engine.core import Engine
from loopd.processes.spawn import spawn

# Each holds its lock while `cat` runs, and `cat` ends when we do, however we end.
_INHIBITORS = [
    ["caffeinate", "-i", "cat"],
    ["systemd-inhibit", "--what=idle", "--who=Loopd", "--why=Work is under way", "cat"],
]


async def keep_awake(engine: Engine) -> None:
    """Returns when the engine has no more work."""
    idle = asyncio.Event()
    argv = next((argv for argv in _INHIBITORS if shutil.which(argv[0])), None)
    with engine.changed.listening(lambda _: None if engine.busy() else idle.set()):
        child = argv and await spawn(argv, cwd=Path("/"), env=os.environ, mark=engine.new_mark(), stdin=True)
        try:
            if engine.busy():
                await idle.wait()
        finally:
            if child:
                await child.close()
