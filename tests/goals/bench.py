"""Driving goals through the real server, with a scripted ACP agent."""

from tests.support.fake_agent import FakeAgent

SAY = {"say": "That is all for now."}
HANG = {"wait": None}
FIX = {"write": {"done.txt": "yes\n"}}
COMPLETE = {"call": "complete_goal", "with": {"summary": "Made the file.", "evidence": "It is there."}}
REPORT = {"call": "report_goal_progress", "with": {"summary": "Looked around.", "next": "Write it."}}
CHECK = "test -f done.txt || { echo 'done.txt is missing' >&2; exit 7; }"
WAKE = "## THE WAIT IS OVER"


def awaiting(line, **options):
    """A worker that starts a command and waits for it; it hangs in any later turn."""
    return f"""
def turn(prompt, agent):
    if "Turns used, with this one: 1 " not in prompt:
        return [{HANG!r}]
    command = {{"command": "sh", "args": ["-c", {line!r}]}}
    started = agent.do({{"call": "loopd_command_start", "with": command}})
    return [{{"call": "loopd_command_await", "with": {{"command_id": started["command_id"], **{options!r}}}}}]
"""


class Bench:
    """`repo` is a checkout that no other test uses; `scratch` is outside it."""

    def __init__(self, loopd, repo, scratch):
        self.loopd, self.repo, self.scratch = loopd, repo, scratch
        self._unused = {
            name: FakeAgent(scratch, name=name) for name in ("fake5", "fake4", "fake3", "fake2", "fake1")
        }
        loopd.configure(agents={name: fake.settings for name, fake in self._unused.items()})

    def agent(self, *turns, **script):
        name, fake = self._unused.popitem()
        fake.name = name
        fake.script(turns=list(turns), **script)
        return fake

    def python_agent(self, source):
        fake = FakeAgent(self.scratch, name="coded", python=source)
        fake.name = "coded"
        self.loopd.configure(agents={"coded": fake.settings})
        return fake

    def arguments(self, **arguments):
        usual = {"objective": "Make done.txt.", "checks": [CHECK], "workdir": str(self.repo)}
        return {name: value for name, value in (usual | arguments).items() if value is not None}

    def create(self, **arguments):
        return self.loopd.call("loopd_create_goal", **self.arguments(**arguments))

    def start(self, *turns, script=None, **arguments):
        """With a new scripted agent, unless `agent` or `worker` is given."""
        fake = None if {"agent", "worker"} & arguments.keys() else self.agent(*turns, **script or {})
        created = self.create(**({"agent": fake.name} if fake else {}), **arguments)
        assert created["ok"], created
        return Goal(self.loopd, created, fake)


class Goal:
    def __init__(self, loopd, created, fake=None):
        self.loopd, self.created, self.fake, self.id = loopd, created, fake, created["goalID"]

    def call(self, tool, **arguments):
        return self.loopd.call(tool, goal_id=self.id, **arguments)

    def ok(self, tool, **arguments):
        return self.loopd.ok(tool, goal_id=self.id, **arguments)

    def inspect(self):
        return self.ok("inspect_background_goal")["goal"]

    def until(self, holds):
        return self.loopd.until(lambda: holds(goal := self.inspect()) and goal)

    def reaches(self, status):
        """And its worker's turn is over."""

        def holds(goal):
            assert goal["status"] in (status, "active", "usage_limited"), goal
            return goal["status"] == status

        self.until(holds)
        return self.rests()

    def rests(self, turns=0):
        """Between turns, after at least so many."""
        return self.until(lambda goal: goal["turn"] >= turns and not goal["runtime"]["activeRunID"])

    def node(self, holds=lambda node: True, suffix=""):
        client = self.loopd.client
        return client.wait(
            lambda: (node := client.cards["goals"].get(self.id + suffix)) and holds(node) and node
        )

    def notices(self, kind):
        self.inspect()
        messages = self.loopd.client.received("loopd/inbox/message")
        return [each for each in messages if each["subject"] == self.id and each["kind"] == kind]

    def results(self, tool):
        return [each["result"] for each in self.fake.events("call") if each["tool"] == tool]
