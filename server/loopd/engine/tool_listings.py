"""Noticing an agent that works without Loopd's tools, which agents drop without a word."""

from loopd.domain.agents import Identity, program_of
from loopd.domain.callers import USER
from loopd.domain.inbox import MessagePosted
from loopd.engine.journal import Journal


class ToolListings:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._expected: set[str] = set()
        self._warned: set[tuple[str, str]] = set()

    def expect(self, run_id: str) -> None:
        self._expected.add(run_id)

    def settle(self, run_id: str | None) -> None:
        """The run has listed the tools, called one, or ended."""
        self._expected.discard(run_id or "")

    async def check(self, run_id: str, subject: str, identity: Identity) -> None:
        """Call it after a whole turn. It warns once for each agent of a loop, goal or chat."""
        agent = program_of(identity)
        if run_id not in self._expected or (subject, agent) in self._warned:
            return
        self._warned.add((subject, agent))
        text = (
            f"The agent `{agent}` of {subject} never listed Loopd's tools, so it can't plan, report or ask. "
            "Check that it trusts this folder, and that it may use an MCP server on 127.0.0.1."
        )
        await self._journal.commit(
            MessagePosted(owner=USER, subject=subject, kind="tools_unlisted", level="warning", text=text)
        )
