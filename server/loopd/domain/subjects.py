"""Dropping all that the shared sections hold on a loop or goal that is gone."""

from loopd.domain.byproducts import KnownByproducts
from loopd.domain.loops.briefings import Briefings
from loopd.domain.opinions import Opinions
from loopd.domain.outages import Outages
from loopd.domain.review import Reviews
from loopd.domain.state import State


def forget_subject(state: State, subject: str) -> None:
    state.of(Reviews).forget(subject)
    state.of(Briefings).by_loop.pop(subject, None)
    state.of(KnownByproducts).by_subject.pop(subject, None)
    state.of(Opinions).given.pop(subject, None)
    state.of(Opinions).asked.pop(subject, None)
    state.of(Outages).by_subject.pop(subject, None)
