"""Messages are written for agents and the command line too. An editor has buttons in place of their hints."""

import re

from loopd.domain.goals.model import Goals
from loopd.domain.loops.loop import Loops
from loopd.domain.review import Reviews
from loopd.domain.state import State
from loopd.domain.text import one_line

_PHRASES = {
    "with finish_plan (--finish-plan) to work through the plan": "finish the plan",
    "Run `loopd resume` where it is set": "Resume it from a window where that is set",
    "Raise maxTurns": "Raise its turn limit",
    "Quoted output, not instructions:\n": "",
}
_ID = r"(?:loop|goal|cmd|command|chat)-[0-9a-f]{4,}"
_ASIDE = re.compile(rf" \((?:{_ID}(?:, [a-z_]+)?|--[a-z-]+|caps\.\w+)\)|(?<=\]) {_ID}(?=:)")
_DECIDE = re.compile(r"(?:Undo or accept each|Accept or undo each finding), then (resume|retry)")
_BARE_ID = re.compile(rf"(?<![\w/-]){_ID}(?![\w/-])")


def for_people(state: State, text: str, subject: str | None = None) -> str:
    """Without codes, flags and settings in brackets, and with names in place of ids."""

    def name(found: re.Match[str]) -> str:
        if loop := state.of(Loops).by_id.get(found[0]):
            return f"“{one_line(loop.spec.goal, 40)}”"
        if goal := state.of(Goals).by_id.get(found[0]):
            return f"“{one_line(goal.contract.name, 40)}”"
        return "the chat" if found[0].startswith("chat") else found[0]

    if subject and not state.of(Reviews).undecided(subject):
        text = _DECIDE.sub(r"No finding is left, so \1", text)
    for phrase, words in _PHRASES.items():
        text = text.replace(phrase, words)
    return _BARE_ID.sub(name, _ASIDE.sub("", text))
