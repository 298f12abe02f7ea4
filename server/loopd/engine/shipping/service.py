"""Opening pull requests, when somebody asks and when work with `--pr` stops."""

from collections.abc import Mapping
from functools import partial

from loopd.domain.errors import Refusal
from loopd.domain.inbox import MessagePosted, Offer
from loopd.domain.isolation import Isolated, Isolations
from loopd.domain.pull_requests import PullRequestSettled, due_since, is_due
from loopd.engine.core import Service
from loopd.engine.faults import reason_to_block
from loopd.engine.shipping.proposing import Opened, propose
from loopd.engine.shipping.resting import at_rest
from loopd.engine.shipping.subjects import subject_of
from loopd.engine.workdirs.isolation import LATE_CHANGES
from loopd.engine.workshop import Workshop


class PullRequestService(Service):
    def __init__(self, workshop: Workshop) -> None:
        super().__init__(workshop.engine)
        self._workshop = workshop

    async def open(self, isolated: Isolated, env: Mapping[str, str], *, split: bool = False) -> list[Opened]:
        async with at_rest(self.engine, isolated, f"opening a pull request for {isolated.branch}") as ignore:
            if isolated.status == "discarded":
                raise Refusal("not_found", "That work was discarded already.")
            await self._workshop.isolation.record(isolated.subject, LATE_CHANGES, ignore)
            return await propose(self._workshop, isolated, env, split=split)

    def reconcile(self) -> None:
        for isolated in self._due():
            key = ("pull request", isolated.subject)
            self.engine.background.ensure(key, partial(self._settle, isolated), self.engine.reconcile)

    def busy(self) -> bool:
        return bool(self._due())

    def _due(self) -> list[Isolated]:
        state = self.engine.state
        return [each for each in state.of(Isolations).by_subject.values() if is_due(state, each.subject)]

    async def _settle(self, isolated: Isolated) -> None:
        """It is safe to repeat after a crash: the push does nothing, and the open request is found."""
        engine, subject = self.engine, isolated.subject
        if (stopped_at := due_since(engine.state, subject)) is None:
            return
        to_owner, failure = partial(MessagePosted, owner=isolated.owner, subject=subject), None
        try:
            env = engine.environment(subject, subject_of(engine.state, subject).environment)
            opened = await self.open(isolated, env)
            message = to_owner(kind="pull_request", text=" ".join(each.news for each in opened))
        except Exception as error:
            if due_since(engine.state, subject) != stopped_at:  # It was resumed or discarded meanwhile.
                return
            failure = reason_to_block(engine, subject, error)
            message = to_owner(
                kind="pull_request_failed",
                level="warning",
                text=f"No pull request was opened for {isolated.branch}. {failure}",
                offers=[Offer(title="Try again", tool="open_pull_request", args={"subject": subject})],
            )
        settled = PullRequestSettled(subject=subject, stopped_at=stopped_at, failure=failure)
        await engine.journal.commit(settled, message)
