"""The list of services, and what each of them is handed."""

from dataclasses import dataclass

from loopd.engine.catalogs import Catalogs
from loopd.engine.chat.service import ChatService
from loopd.engine.checking.guarding import Guards
from loopd.engine.commands.service import CommandService
from loopd.engine.core import Engine, Service
from loopd.engine.documents import Documents
from loopd.engine.goals.service import GoalService
from loopd.engine.loops.service import LoopService
from loopd.engine.questions import QuestionService
from loopd.engine.runs import Runs
from loopd.engine.shipping.service import PullRequestService
from loopd.engine.storage import StorageWatch
from loopd.engine.tool_calls import Deliveries
from loopd.engine.unattended.caps import CapService
from loopd.engine.unattended.fitness import Fitness
from loopd.engine.unattended.notifier import Notifier
from loopd.engine.unattended.queue import QueueService
from loopd.engine.unattended.schedules import Scheduler
from loopd.engine.unattended.settings import UserSettings
from loopd.engine.unattended.terms import TermsService
from loopd.engine.workdirs.isolation import Isolation
from loopd.engine.workdirs.safekeeping import Safekeeping
from loopd.engine.workdirs.service import Workdirs
from loopd.engine.workdirs.worktrees import Worktrees
from loopd.engine.workshop import Workshop


@dataclass(frozen=True)
class Machine:
    """The parts that reach files and processes, which a simulation replaces."""

    documents: type[Documents] = Documents
    workdirs: type[Workdirs] = Workdirs
    worktrees: type[Worktrees] = Worktrees
    safekeeping: type[Safekeeping] = Safekeeping


class Services:
    def __init__(self, engine: Engine, machine: Machine | None = None) -> None:
        machine = machine or Machine()
        self.engine = engine
        self.storage = StorageWatch(engine)
        self.documents = machine.documents(engine)
        self.questions = QuestionService(engine)
        self.runs = Runs(engine, self.documents, self.questions)
        self.workdirs = machine.workdirs(engine, self.documents, self.runs)
        self.worktrees = machine.worktrees(self.workdirs)
        self.isolation = Isolation(engine, self.workdirs, self.worktrees)
        self.safekeeping = machine.safekeeping(self.workdirs)
        self.catalogs = Catalogs(engine, self.documents, self.runs)
        self.deliveries = Deliveries(engine)
        self.commands = CommandService(engine)
        self.workshop = Workshop(
            engine, self.documents, self.workdirs, self.worktrees, self.isolation, Guards(), self.safekeeping
        )
        self.loops = LoopService(self.workshop)
        self.goals = GoalService(self.workshop, self.commands)
        self.pull_requests = PullRequestService(self.workshop)
        self.chats = ChatService(engine, self.documents, self.runs, self.questions, self.loops)
        settings = UserSettings(engine)
        self.caps = CapService(engine, settings)
        self.queue = QueueService(self.loops)
        self.terms = TermsService(engine, self.loops, self.queue)
        self.scheduler = Scheduler(engine, self.queue, Fitness(self.workshop, self.catalogs))
        self.notifier = Notifier(engine, settings, self.storage)

    async def start(self) -> None:
        # `workdirs` comes first: it ends the processes that an earlier server left.
        in_order: list[Service] = [
            self.workdirs,
            self.caps,
            self.commands,
            self.questions,
            self.deliveries,
            self.isolation,
            self.safekeeping,
            self.loops,
            self.goals,
            self.pull_requests,
            self.chats,
            self.queue,
            self.terms,
            self.notifier,
        ]
        await self.engine.start(in_order)
