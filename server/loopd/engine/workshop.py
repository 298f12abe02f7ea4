"""What loops and goals share. Each has a scheduler of its own on top of this."""

from dataclasses import dataclass

from loopd.engine.checking.guarding import Guards
from loopd.engine.core import Engine
from loopd.engine.documents import Documents
from loopd.engine.workdirs.isolation import Isolation
from loopd.engine.workdirs.safekeeping import Safekeeping
from loopd.engine.workdirs.service import Workdirs
from loopd.engine.workdirs.worktrees import Worktrees


@dataclass(frozen=True)
class Workshop:
    engine: Engine
    documents: Documents
    workdirs: Workdirs
    worktrees: Worktrees
    isolation: Isolation
    guards: Guards
    safekeeping: Safekeeping
