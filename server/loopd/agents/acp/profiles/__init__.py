"""What sets each known agent apart."""

from loopd.agents.acp.profiles.base import Profile
from loopd.agents.acp.profiles.builtin import Builtin
from loopd.agents.acp.profiles.claude import Claude
from loopd.agents.acp.profiles.codex import Codex
from loopd.agents.acp.profiles.gemini import Gemini
from loopd.agents.acp.profiles.opencode import OpenCode
from loopd.agents.contract import Agent
from loopd.agents.known import known_as

_PROFILES = {"builtin": Builtin, "claude": Claude, "codex": Codex, "gemini": Gemini, "opencode": OpenCode}


def profile_for(agent: Agent) -> type[Profile]:
    return _PROFILES.get(known_as(agent), Profile)
