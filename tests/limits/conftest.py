import pytest

from tests.support.fake_agent import FakeAgent
from tests.support.workers import Endpoint


@pytest.fixture
def endpoint(loopd):
    """The tools of a goal's worker that is in mid-turn."""
    fake = FakeAgent(loopd.scratch, turns=[[{"wait": None}]])
    loopd.configure(agents={"fake": fake.settings})
    loopd.ok("loopd_create_goal", objective="Wait", agent="fake", workspaceWrite=False)
    fake.wait_for("waiting")
    return Endpoint(fake)
