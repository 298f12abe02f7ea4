import contextlib
import os
from unittest import mock

import pytest

from tests.builtin.harness import KEY, in_process
from tests.support.model import ScriptedModel
from tests.support.repos import make_repo
from tests.support.server import PATIENCE


@pytest.fixture(autouse=True)
def env(tmp_path):
    """The agent reads the process's environment, in which none of this machine's keys may be left."""
    clean = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), "LOOPD_AGENT_STATE": str(tmp_path / "state")}
    with mock.patch.dict(os.environ, clean, clear=True):
        yield os.environ


@pytest.fixture
def repo(tmp_path):
    return make_repo(tmp_path / "my répo", {"a.txt": "one\ntwo\n"})


@pytest.fixture
def model(env, monkeypatch):
    monkeypatch.setattr("loopd.agents.builtin.model.RETRY_PAUSES", (0, 0, 0))
    monkeypatch.setattr("loopd.agents.builtin.model_names.LISTING_SECONDS", PATIENCE)
    with ScriptedModel(lambda call: "Done.", models=("scripted", "other")) as model:
        env.update(
            LOOPD_AGENT_MODEL="openai/scripted",
            OPENAI_BASE_URL=f"{model.url}/v1",
            OPENAI_API_KEY=KEY,
            ANTHROPIC_BASE_URL=model.url,
            ANTHROPIC_API_KEY=KEY,
        )
        yield model


@pytest.fixture(params=["openai/scripted", "openai/gpt-6.2-sol", "anthropic/claude-sonnet-4-6"])
def each_dialect(request, env, model):
    env["LOOPD_AGENT_MODEL"] = request.param


@pytest.fixture
async def start(repo):
    """Starts a new agent, as after a restart, and opens or loads a session."""
    async with contextlib.AsyncExitStack() as stack:

        async def start(session_id=None, servers=()):
            driver = await stack.enter_async_context(in_process(repo))
            return await driver.open(session_id, servers)

        yield start
