"""The chat with each real agent program. Only the model is scripted."""

import pytest

from tests.support.agents import OPTIONAL_AGENTS, REAL_AGENTS, Unchecked
from tests.support.model import ScriptedModel
from tests.support.repos import make_repo

AGENTS = [
    pytest.param("builtin", marks=pytest.mark.slow),
    pytest.param("opencode", marks=pytest.mark.all_agents),
    *OPTIONAL_AGENTS,
]


@pytest.mark.offline
@pytest.mark.parametrize("name", AGENTS)
def test_it_arms_a_loop_cannot_edit_and_is_woken_in_the_same_session(name, chat, loopd):
    make_repo(loopd.repo, {"README": "A project\n"})
    agent, edited = REAL_AGENTS[name], loopd.repo / "edited.txt"

    def script(call):
        if "ended, goal met" in call.text:
            return "The loop is done." if "Arm it please" in call.text else "I forgot what you asked."
        steps = [call.use("setup_loop", **chat.loop | {"worker": f"{chat.gate.wait}; touch done"})]
        steps += [agent.write(Unchecked(), edited, "x"), "It is armed."]
        return steps[min(len(call.results), 2)]

    with ScriptedModel(script) as model:
        loopd.env |= agent.environment(loopd.home, model.url, loopd.env["PATH"])
        loopd.ok("open_chat", agent=name, model=agent.model)
        assert "verify_command: test -e done" in chat.allow("Arm it please")
        assert chat.idle()["readOnly"] and not edited.exists()
        chat.gate.open()
        woken = model.wait_for(lambda call: "ended, goal met" in call.text)
        assert chat.idle()["trouble"] is None

    assert "The loop is done." in chat.text()
    assert "conversation so far" not in woken.text, "its own session was loaded"
