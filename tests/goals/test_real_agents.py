"""Real agent programs, on a scripted model, through all that a goal can meet."""

import threading

import pytest

from tests.support.agents import EVERY_AGENT, REAL_AGENTS
from tests.support.model import Reply, ScriptedModel


@pytest.mark.offline
@pytest.mark.parametrize("name", EVERY_AGENT)
def test_reject_budget_stop_switch_restart_fix_and_accept(name, own_bench):
    bench, agent = own_bench, REAL_AGENTS[name]
    never, mend = threading.Event(), threading.Event()

    def burn(call):
        """Proposes too early, then spends for as long as it is let."""
        use = agent.shell(call, "true") if call.results else call.use("complete_goal", summary="Hopeful.")
        hold = never if len(call.results) > 3 else None
        # A real context grows with each call. Codex and Gemini report only its size, which tells calls apart.
        return Reply(
            tool_calls=[use], input_tokens=20_000 + 100 * len(call.results), output_tokens=10, hold=hold
        )

    def finish(call):
        if not mend.is_set():
            return Reply(text="Thinking.", hold=never)
        if call.tool("complete_goal"):
            complete = call.use("complete_goal", summary="Mended.")
        else:  # Codex hides MCP tools from its newer models behind a search
            complete = agent.unconfined_shell(call, """loopd call complete_goal '{"summary": "Mended."}'""")
        steps = [agent.shell(call, "touch done.txt"), complete]
        return steps[len(call.results)] if len(call.results) < len(steps) else "Done."

    with ScriptedModel(burn) as model:
        model.models = [each.rpartition("/")[2] for each in (agent.model, agent.other_model)]
        bench.loopd.env |= agent.environment(bench.loopd.home, model.url, bench.loopd.env["PATH"])
        goal = bench.start(agent=name, model=agent.model, tokenBudget=50_000)

        stopped = goal.reaches("budget_limited")
        assert (stopped["turn"], stopped["runtime"]["evaluatorRejectionCount"]) == (1, 1)
        assert "done.txt is missing" in model.calls[1].results[0].text
        assert 50_000 <= stopped["runtime"]["tokensUsed"] <= 100_000
        if name == "builtin":
            assert (len(model.calls), stopped["runtime"]["tokensUsed"]) == (3, 60_330)

        first_model, seen = model.calls[0].model, len(model.calls)
        model.script = finish
        assert goal.ok("switch_goal_identity", model=agent.other_model)["outcome"] == "applied"
        goal.ok("raise_goal_budget", tokenBudget=500_000)
        model.wait_for(lambda call: call.model != first_model)

        bench.loopd.kill_server()
        mend.set()
        done = goal.reaches("complete")

    assert done["completionEvidence"]["summary"] == "Mended." and done["turn"] == 3
    assert first_model not in {call.model for call in model.calls[seen:]}
    assert done["runtime"]["agentSessionID"] == stopped["runtime"]["agentSessionID"]
    assert "Hopeful." in str(model.calls[-1].body), "the session was not reloaded"
    assert done["runtime"]["tokensUsed"] > stopped["runtime"]["tokensUsed"]
