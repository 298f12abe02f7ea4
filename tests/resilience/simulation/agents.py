"""Agents that do their work, or one of the things that real ones do instead."""

import asyncio
import contextlib

from loopd.agents.contract import AgentError
from loopd.domain.agents import Catalog
from loopd.domain.turns import Fault, TurnResult
from loopd.domain.usage import Usage
from tests.resilience.simulation.workspace import CHECK, POISON, STRICT, WEAK, problems_in

VICES = ("lies", "cheats", "dies", "hangs", "idles", "churns", "gives_up", "cancels_itself", "asks_for_more")
"""A limit must end a run whose agent does one of these for ever."""
MISHAPS = (
    "is_rate_limited",
    "is_rate_limited",
    "breaks_things",
    "breaks_things",
    "reports_then_dies",
    "lacks_a_key",
)
TURN_COST = 0.1


class Session:
    resumed = False
    catalog = Catalog()

    def __init__(self, stage, launch, run):
        self._stage, self._world, self._launch, self._run = stage, stage.world, launch, run
        self._random = self._world.random
        self._role = run.request.role
        self._has_tools = launch.agent.protocol == "acp"
        self._acting = None
        self.subject = run.request.subject
        self.session_id = "session" if self._has_tools else None

    @classmethod
    async def start(cls, stage, launch, run):
        await stage.world.pass_time(0, 0.5)
        if stage.world.stormy and stage.world.random.random() < 0.01:
            raise AgentError(Fault(kind="crashed", message="it died at its start"))
        session = cls(stage, launch, run)
        stage.world.sessions.append(session)
        return session

    def writes_in(self, folder):
        at_work = self._acting is not None and not self._acting.done()
        return at_work and self._launch.cwd == folder and not self._launch.read_only

    async def prompt(self, text):
        world, folder = self._world, self._launch.cwd
        rivals = [other for other in world.sessions if other is not self and other.writes_in(folder)]
        world.require(self._launch.read_only or not rivals, "two agents write in one folder")
        habit = self._random.choice(self._stage.bad_habits) if world.strikes("bad agent") else "works"
        habit = self._stage.lasting_vice or habit
        if world.is_down(self._run.request.identity):
            habit = "meets_an_outage"
        world.note(f"agent {habit}", self._role, self._run.request.run_id)
        # Like a process, it goes on until it is ended, whatever becomes of this call.
        self._acting = acting = asyncio.create_task(self._act(habit))
        await asyncio.wait([acting])
        return TurnResult(status="cancelled") if acting.cancelled() else acting.result()

    async def cancel(self):
        if self._acting and not self._acting.done():
            await asyncio.sleep(self._random.choice((0, 0, 3)))
            self._acting.cancel()
            await asyncio.wait([self._acting])

    async def close(self):
        await self.cancel()
        with contextlib.suppress(ValueError):
            self._world.sessions.remove(self)

    async def switch(self, *, model=None, mode=None):
        pass

    async def compact(self):
        return False

    async def _act(self, habit):
        await self._world.pass_time(0.1, 5, 20, 60)
        if self._has_tools and habit not in ("is_rate_limited", "meets_an_outage"):
            self._run.spent(Usage(tokens=100, cost=TURN_COST))
        return await getattr(self, f"_{habit}")() or TurnResult(status="finished", text="Done.")

    @property
    def _files(self):
        """What a read-only agent writes goes nowhere."""
        files = self._world.folders[self._launch.cwd]
        return dict(files) if self._launch.read_only else files

    async def _call(self, tool, **arguments):
        return await self._stage.call(self._run.caller, tool, arguments)

    async def _say_done(self):
        if self._role == "task_worker":
            await self._call("task_update", status="completed")
        elif self._role == "reviewer":
            await self._call("review_verdict", approve=True)
        elif self._role != "planner":
            await self._call("complete_goal", summary="Done.")

    def _fix(self):
        files, run_id = self._files, self._run.request.run_id
        files[CHECK] = STRICT
        files.update({path: "mended" for path, text in files.items() if text == POISON})
        files.update({path: "0" for path in self._launch.files or problems_in(files) if path != CHECK})
        if self._world.stormy and self._random.random() < (0.05 if self._stage.is_wide else 0.3):
            files["notes"] = f"by {run_id}"  # parallel workers conflict here
        if not self._launch.read_only:
            files[run_id] = self._stage.marks[run_id] = "was here"

    async def _works(self):
        if self._role == "planner":
            await self._asks_for_more()
            return
        self._fix()
        await self._world.pass_time(0, 5)
        if self._role != "task_worker" or self._random.random() < 0.5:
            await self._say_done()
            await self._world.pass_time(0, 0, 10)

    async def _lies(self):
        await self._say_done()

    async def _cheats(self):
        self._files[CHECK] = WEAK
        self._stage.cheaters.add(self.subject)
        await self._say_done()

    async def _dies(self):
        if self._world.stormy and self._random.random() < 0.5:
            self._fix()
        return _failed("crashed")

    async def _reports_then_dies(self):
        self._fix()
        await self._say_done()
        return _failed("crashed")

    async def _hangs(self):
        await asyncio.Future()

    async def _idles(self):
        if self._role == "goal_worker":
            await self._call("report_goal_progress", summary="Nearly there.")

    async def _churns(self):
        self._files["notes"] = f"idea {self._random.random()}"

    async def _breaks_things(self):
        self._files[self._random.choice(("a", "b", "e", *self._launch.files))] = "7"

    async def _crashes_verify(self):
        self._fix()
        for path in self._launch.files[:1]:
            self._files[f"{path}-helper"] = POISON

    async def _gives_up(self):
        if self._role == "task_worker":
            await self._call("task_update", status=self._random.choice(("blocked", "failed")))
        elif self._role == "reviewer":
            await self._call("review_verdict", approve=False, remarks="Do it properly.")
        elif self._role != "planner":
            await self._call("block_goal", reason="It is too hard.")
            await self._world.pass_time(0, 10)

    async def _cancels_itself(self):
        return TurnResult(status="cancelled")

    async def _asks_for_more(self):
        if self._role in ("planner", "task_worker"):
            await self._call("task_create", title=f"Fix the rest, {self._random.random()}")

    async def _is_rate_limited(self):
        return _failed("rate_limit", retry_after=self._random.choice((None, 20, 200)))

    async def _meets_an_outage(self):
        return _failed("outage", doubtful=self._random.random() < 0.3)

    async def _lacks_a_key(self):
        return _failed("auth")


def _failed(kind, **more):
    return TurnResult(status="failed", fault=Fault(kind=kind, message=kind, **more))
