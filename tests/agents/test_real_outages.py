"""Real agents whose provider fails. They mostly sleep, so each test runs its agents side by side."""

import contextlib
import socket
import time

import pytest

from tests.support.agents import REAL_AGENTS
from tests.support.fake_agent import FakeAgent
from tests.support.model import Reply, ScriptedModel
from tests.support.repos import make_repo

pytestmark = [pytest.mark.all_agents, pytest.mark.offline, pytest.mark.timeout(1500)]
NAMES = ("claude", "codex", "opencode", "builtin")
OUTAGE_SECONDS = 300
FAULTS = {
    "529": Reply("Overloaded", status=529),
    "503": Reply("Service unavailable", status=503),
    "proxy": Reply(status=403, body="<html><title>403 Forbidden</title>Blocked by the gateway</html>"),
    "refused": None,
}


class Night:
    """One agent's loop, in a repository and a home of its own."""

    def __init__(self, loopd, name, url, *options):
        self.loopd, self.agent = loopd, REAL_AGENTS[name]
        self.repo, home = loopd.scratch / f"{name}/repo", loopd.scratch / f"{name}/home"
        home.mkdir(parents=True)
        make_repo(self.repo)
        self.options = {"cwd": self.repo, "env": self.agent.environment(home, url, loopd.env["PATH"])}
        loop = ["run", "Finish", "--verify", "test -f done", "--task", "Write done", "--max-attempts", "1"]
        self.arguments = [*loop, "--agent", name, "--model", self.agent.model, *options]

    def start(self):
        self.following = self.loopd.start(*self.arguments, **self.options)

    def work(self, call):
        return "Done." if call.results else self.agent.write(call, self.repo / "done", "yes")

    def end(self):
        """The loop, and what `loopd run` printed while it followed it."""
        printed = "".join(self.following.communicate())
        print(printed)
        return self.loopd.json("call", "get_loop", **self.options)["loop"], printed


def test_each_agent_finishes_a_loop_through_an_outage_of_five_minutes(loopd):
    def through_an_outage(night, name):
        def script(call):
            began = first_call.setdefault(name, time.monotonic())
            is_down = time.monotonic() < began + OUTAGE_SECONDS
            return FAULTS["529" if name == "claude" else "503"] if is_down else night.work(call)

        return script

    first_call, nights = {}, {}
    with contextlib.ExitStack() as stack:
        for name in (*NAMES, "gemini"):
            model = stack.enter_context(ScriptedModel(None))
            nights[name] = night = Night(loopd, name, model.url)
            model.script = through_an_outage(night, name)
            night.start()
        ends = {name: night.end() for name, night in nights.items()}
    for name, (loop, printed) in ends.items():
        assert (loop["outcome"], loop["tasks"][0]["attempts"]) == ("goal_met", 0), name
        assert name == "gemini" or "Provider outage: resumes at" in printed, name  # Gemini retries for long


@pytest.mark.parametrize("fault", FAULTS)
def test_each_agent_hands_over_to_its_fallback(loopd, fault):
    spare = FakeAgent(loopd.scratch, name="spare", turns=[[{"write": {"done": "yes"}}, {"say": "Done."}]])
    loopd.configure(agents={"spare": spare.settings})
    with ScriptedModel(lambda call: FAULTS[fault]) as model, socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = model.url if FAULTS[fault] else f"http://127.0.0.1:{deaf.getsockname()[1]}"
        nights = {name: Night(loopd, name, url, "--fallback", "spare") for name in NAMES}
        for night in nights.values():
            night.start()
        ends = {name: night.end()[0] for name, night in nights.items()}
    for name, loop in ends.items():
        assert (loop["outcome"], loop["tasks"][0]["attempts"]) == ("goal_met", 0), name
        assert any("has an outage, so the loop fell back to spare" in text for text in loop["warnings"]), name
