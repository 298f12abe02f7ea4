import pytest

from tests.support.fake_agent import FakeAgent
from tests.support.server import Gate


class Chat:
    """The chat of the `loopd` fixture's folder, with a fake agent, as an editor drives it."""

    def __init__(self, loopd):
        self.loopd = loopd
        self.agent = FakeAgent(loopd.scratch, name="talker", turns=[[{"say": "Noted."}]])
        self.gate = Gate(loopd.scratch)
        loopd.configure(default_agent="talker", agents={"talker": self.agent.settings})
        self.loop = {"goal": "Make done", "verify_command": "test -e done", "worker": self.gate.wait}
        """Arguments for a loop whose worker waits at the gate."""

    def on(self, *, settings=(), **steps):
        """What the agent does when a word is in its prompt."""
        rules = [{"when": word, "steps": each} for word, each in steps.items()]
        self.agent.script(rules=rules, turns=[[{"say": "Noted."}]], **dict(settings))

    def wait(self, holds):
        client = self.loopd.client
        client.notifications.clear()
        self.loopd.ok("follow_chat")
        return client.wait(
            lambda: next(filter(holds, client.received("loopd/chat/changed")[-1:]), None),
        )

    def idle(self):
        return self.wait(lambda chat: not chat["busy"])

    def question(self):
        return self.wait(lambda chat: chat["question"])["question"]

    def send(self, message, **identity):
        return self.loopd.ok("send_chat_message", message=message, **identity)

    def say(self, message, **identity):
        sent = self.send(message, **identity)
        self.idle()
        return sent

    def allow(self, message):
        """Says it, and allows the one thing that the agent then asks for."""
        self.send(message)
        question = self.question()
        self.say("yes")
        return question

    def woken(self, prompts):
        self.agent.wait_for("prompt", prompts)
        self.idle()

    def text(self):
        return self.loopd.ok("open_chat")["document"]["text"]

    def results(self):
        return [call["result"] for call in self.agent.events("call")]


@pytest.fixture
def chat(loopd):
    return Chat(loopd)
