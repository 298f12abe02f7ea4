"""The chat agent that both editors' journeys talk to."""

from tests.support.fake_agent import FakeAgent

_LOOP = {"goal": "Make it so", "verify_command": "test -f so", "tasks": ["Write so"], "worker": "sleep 1000"}
_COMMAND = {"title": "build", "command": "true"}


def use_chat_agent(loopd, *, thinks_on, says_when_armed):
    rules = {
        "Build it": [{"call": "loopd_command_start", "with": _COMMAND}, {"say": "Building."}],
        thinks_on: [{"say": "Let me see."}, {"wait": None}],
        "News from Loopd": [{"say": "I heard the news."}],
        "Set up a loop": [{"call": "setup_loop", "with": _LOOP}, {"say": says_when_armed}],
    }
    fake = FakeAgent(loopd.scratch, rules=[{"when": when, "steps": steps} for when, steps in rules.items()])
    loopd.configure(default_agent="fake", agents={"fake": fake.settings})
