"""The tutorial's commands, run from the page. Each line of output that it shows must really be printed."""

import re
import shlex

import pytest

from tests.support.agents import REAL_AGENTS
from tests.support.forge import FakeForge
from tests.support.model import ScriptedModel, in_order
from tests.support.programs import ROOT
from tests.support.repos import git, make_repo

PROJECT = {
    ".gitignore": ".mypy_cache/\n",
    "pyproject.toml": '[project]\nname = "shop"\n\n[tool.mypy]\nfiles = "src"\n',
    "src/prices.py": "def label(cents: int) -> str:\n    return cents / 100\n",
    "src/payments.py": "import oldpay\n\nGATEWAY = oldpay.Gateway()\n",
}
WORKER = in_order(
    lambda call: [
        call.use("edit", path="src/prices.py", old_text="cents / 100", new_text='f"{cents / 100:.2f}"'),
        call.use(
            "edit", path="src/payments.py", old_text="import oldpay", new_text="import oldpay  # type: ignore"
        ),
        call.use("explain_change", path="src/payments.py", reason="oldpay has no types."),
    ],
    "label() now returns a string.",
)


def steps():
    """Each command, with the lines that the page shows under it."""
    blocks = re.findall(r"```console\n(.*?)```", (ROOT / "docs/first-night.md").read_text(), re.DOTALL)
    typed = re.split(r"(?m)^\$ ", "".join(blocks).replace("\\\n", ""))[1:]
    return [(shlex.split(line), shown) for line, *shown in map(str.splitlines, typed)]


@pytest.mark.slow
@pytest.mark.offline
def test_the_tutorial_ends_with_a_reviewed_pull_request(loopd):
    make_repo(loopd.repo, PROJECT)
    with ScriptedModel(WORKER, models=["gpt-4o"]) as model, FakeForge(loopd.scratch) as forge:
        loopd.env |= REAL_AGENTS["builtin"].environment(loopd.home, model.url, loopd.env["PATH"])
        loopd.env = forge.serve(loopd.repo, loopd.env) | {"TMPDIR": str(loopd.scratch)}
        for (program, *words), shown in steps():
            done = loopd.run(*words, input="\n" * 9)
            printed = " ".join((done.stdout + done.stderr).split())
            # `watch` exits 1 for a loop that waits for review.
            assert (program, done.returncode) == ("loopd", int(words == ["watch"])), printed
            for line in shown:
                assert re.search(".*".join(map(re.escape, " ".join(line.split()).split("…"))), printed), line
    [request] = forge.requests
    assert (request.head, request.base, request.draft) == ("fix/types", "main", False)
    assert "oldpay has no types" in request.body
    assert ":.2f" in git(forge.remote, "show", "fix/types:src/prices.py")
    assert git(loopd.repo, "status", "--short", "--untracked-files=no") == ""
