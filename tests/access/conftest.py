import pytest

from tests.support.fake_agent import FakeAgent


@pytest.fixture
def scripted(loopd):
    """Makes a scripted agent that is configured under its name."""

    def make(name, *steps):
        fake = FakeAgent(loopd.scratch, name=name, turns=[list(steps)])
        loopd.configure(agents={name: fake.settings})
        return fake

    return make
