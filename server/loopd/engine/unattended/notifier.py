"""Turns inbox messages and long waits into notifications, and delivers each to every destination."""

import logging
import os
from collections import Counter
from functools import partial

from loopd.domain.callers import USER
from loopd.domain.caps import DAY_SECONDS
from loopd.domain.environments import Redactor, StoredEnvironment
from loopd.domain.inbox import Inbox, MessagePosted, Offer
from loopd.domain.notice_texts import STANDSTILL, notice_of, notice_of_wait, timed_waits
from loopd.domain.notices import Notice, Notices, NoticeSettled, NoticesRaised
from loopd.domain.runs import Questions
from loopd.engine.core import Engine, Service
from loopd.engine.racing import first_of
from loopd.engine.storage import StorageWatch
from loopd.engine.unattended.destinations import Destination, destinations
from loopd.engine.unattended.settings import UserSettings
from loopd.processes.programs import Programs

log = logging.getLogger(__name__)
_RETRY_SECONDS = (2, 10, 30, 120, 600, 1800)
_TRIES_BEFORE_OTHERS = 3
_SECONDS_BETWEEN_STANDSTILLS = 3600


class Notifier(Service):
    def __init__(self, engine: Engine, settings: UserSettings, storage: StorageWatch) -> None:
        super().__init__(engine)
        storage.failed.connect(lambda _: self._tell_of_standstill())
        self._quiet_about_storage_until = 0.0
        self._delivered: set[tuple[str, str]] = set()
        """By notice and destination, until that is committed, so that a full disk repeats no message."""
        self._settings = settings
        self._heard = 0
        self._raised: dict[str, Notice] = {}
        """Until they are committed."""
        self._waiting_since: dict[str, float] = {}
        self._failures: Counter[str] = Counter()
        """In a row, by destination."""

    async def recover(self) -> None:
        """Messages from before the addresses were set are no news."""
        self._settings.current()
        inbox, start = self.engine.state.of(Inbox), self._settings.saved_at
        unheard = inbox.since(self._notices.heard)
        self._heard = inbox.posted - sum(message.at >= start for message in unheard)

    def reconcile(self) -> None:
        engine = self.engine
        self._listen()
        if self._raised:
            engine.background.ensure("notices", self._commit_raised, engine.reconcile)
        for digest in {digest for notice in self._notices.pending.values() for digest in notice.destinations}:
            engine.background.ensure(("notices", digest), partial(self._serve, digest), engine.reconcile)

    def busy(self) -> bool:
        """A dead service keeps the server up for a quarter of an hour. The next server tries again."""
        return self.has_work(tries=len(_RETRY_SECONDS))

    def has_work(self, *, tries: int) -> bool:
        """Whether something is due at a destination that has failed fewer times than this."""
        now = self.engine.clock.now()
        due = (notice for notice in self._notices.pending.values() if notice.due_at <= now)
        return bool(self._raised) or any(
            self._failures[digest] < tries for notice in due for digest in notice.destinations
        )

    async def send(self, destination: Destination, notice: Notice) -> str | None:
        """One try. Returns why it failed."""
        programs = Programs(os.environ, self.engine.new_mark)
        return await destination.deliver(notice, programs, self.engine.config_file.parent)

    @property
    def _notices(self) -> Notices:
        return self.engine.state.of(Notices)

    def _tell_of_standstill(self) -> None:
        """It is sent straight away and only once, since nothing can be stored."""
        if (now := self.engine.clock.now()) >= self._quiet_about_storage_until:
            self._quiet_about_storage_until = now + _SECONDS_BETWEEN_STANDSTILLS
            for destination in destinations(self._settings.current().notify).values():
                self.engine.background.spawn(self.send(destination, STANDSTILL))

    def _listen(self) -> None:
        state, now, settings = self.engine.state, self.engine.clock.now(), self._settings.current().notify
        messages, self._heard = state.of(Inbox).since(self._heard), state.of(Inbox).posted
        if not settings.urls and not settings.command:
            return
        notices = [notice_of(state, message, settings.long_wait, self._redact) for message in messages]
        for wait in timed_waits(state):
            since = self._waiting_since.setdefault(wait.key, now)
            if wait.until - since >= settings.long_wait and wait.key not in self._notices.waits_told:
                notices.append(notice_of_wait(state, wait, now, self._redact))
        for notice in filter(None, notices):
            notice.destinations = list(destinations(settings))
            self._raised[notice.key] = notice

    def _redact(self, subject: str, stored: StoredEnvironment, text: str) -> str:
        return Redactor({**os.environ, **self.engine.environment(subject, stored)})(text)

    async def _commit_raised(self) -> None:
        notices = list(self._raised.values())
        await self.engine.journal.commit(NoticesRaised(heard=self._heard, notices=notices))
        for notice in notices:
            del self._raised[notice.key]

    def _pending(self, digest: str) -> list[Notice]:
        return [notice for notice in self._notices.pending.values() if digest in notice.destinations]

    async def _serve(self, digest: str) -> None:
        """Each destination has a task of its own, so that a dead one delays no other."""
        engine, failed = self.engine, Counter[str]()
        while pending := self._pending(digest):
            # One that a destination always refuses must not hold up the rest.
            notice = min(pending, key=lambda each: (failed[each.key] // _TRIES_BEFORE_OTHERS, each.due_at))
            destination = destinations(self._settings.current().notify).get(digest)
            if destination is None or (notice.key, digest) in self._delivered or self._is_outdated(notice):
                await engine.journal.commit(NoticeSettled(key=notice.key, destination=digest))
                self._delivered.discard((notice.key, digest))
            elif notice.due_at > engine.clock.now():
                failed.clear()
                await self._rest(digest, min(each.due_at for each in pending))
            elif fault := await self.send(destination, notice):
                failed[notice.key] += 1
                await self._after_failure(destination, fault)
            else:
                del self._failures[digest]
                self._delivered.add((notice.key, digest))

    def _is_outdated(self, notice: Notice) -> bool:
        is_answered = notice.question_id and notice.question_id not in self.engine.state.of(Questions).open
        return bool(is_answered) or notice.due_at < self.engine.clock.now() - DAY_SECONDS

    async def _after_failure(self, destination: Destination, fault: str) -> None:
        engine, digest = self.engine, destination.digest
        self._failures[digest] += 1
        failures = self._failures[digest]
        log.warning("a notification to %s failed: %s", destination.name, fault)
        if failures == _TRIES_BEFORE_OTHERS:
            await engine.journal.commit(
                MessagePosted(
                    owner=USER,
                    subject="notify",
                    kind="notification_failed",
                    level="warning",
                    text=f"Notifications don't reach {destination.name}: {fault}. They are kept for a day.",
                    offers=[Offer(title="Send a trial", tool="send_trial_notification")],
                )
            )
        engine.changed.emit(None)
        await self._rest(digest, engine.clock.now() + _RETRY_SECONDS[min(failures, len(_RETRY_SECONDS)) - 1])

    async def _rest(self, digest: str, until: float) -> None:
        """A new notification ends the rest."""
        known = {notice.key for notice in self._pending(digest)}
        is_news = self.engine.journal.until(lambda: {each.key for each in self._pending(digest)} - known)
        await first_of(self.engine.clock.sleep_until(until), is_news)

    async def until_tried(self) -> None:
        """Returns when each destination has had what is due, or has failed once."""
        await self.engine.changed.until(lambda: not self.has_work(tries=1))
