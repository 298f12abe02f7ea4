"""Real linters on real code."""

import json
import shutil
import subprocess

import pytest

from tests.support.programs import installed_program, system_program
from tests.support.repos import commit, git, make_repo

RUFF = "ruff check --isolated --no-cache --select UP004,UP008,UP009,UP010,UP025"
pytestmark = pytest.mark.slow


def burn_down(loopd, verify, worker, *options, kills_at=()):
    """`kills_at` are problem counts: the server is killed as the count falls below each."""
    follower = loopd.start("run", "Burn it down", "--verify", verify, "--worker", worker, "--json", *options)
    assert "Armed" in follower.stderr.readline()
    for threshold in kills_at:
        loopd.until(lambda threshold=threshold: loopd.ok("get_loop")["loop"]["problems"][-1] < threshold)
        assert loopd.ok("get_loop")["loop"]["status"] == "running"
        loopd.kill_server()
    loop = json.loads(follower.communicate(timeout=280)[0])["loop"]
    assert (follower.returncode, loop["outcome"], loop["problems"][-1]) == (0, "goal_met", 0), loop["reason"]
    assert loop["iterations"] <= len(loop["tasks"]) + 3 * len(kills_at)
    return loop


@pytest.mark.parametrize(("parallelism", "kills_at"), [(1, (5000, 3500)), (3, ())])
def test_ruff_on_docutils(loopd, parallelism, kills_at):
    source = installed_program("docutils/docutils", "docutils")
    by_hand = loopd.scratch / "by-hand"
    for folder in (loopd.repo, by_hand):
        shutil.copytree(source, folder / "docutils", ignore=shutil.ignore_patterns("__pycache__"))
        make_repo(folder)
    subprocess.run(f"{RUFF} -q --fix docutils", shell=True, cwd=by_hand, env=loopd.env, check=True)
    commit(by_hand)
    loop = burn_down(
        loopd, f"{RUFF} docutils", f"{RUFF} --fix {{files}}", "--parallelism", parallelism, kills_at=kills_at
    )
    assert loop["problems"][0] == 5351
    assert loop["passedTree"] == git(by_hand, "rev-parse", "HEAD^{tree}")


def test_eslint_on_a_small_project(loopd):
    eslint = (
        f"{system_program('node')} {installed_program('eslint/node_modules/eslint/bin/eslint.js', 'eslint')}"
    )
    sources = {f"src/m{number:02}.js": "var a = 1\nexport const b = a\n" for number in range(25)}
    rules = 'export default [{ rules: { "no-var": "error", semi: "error" } }];\n'
    make_repo(loopd.repo, sources | {"eslint.config.mjs": rules, "package.json": '{"type": "module"}'})
    loop = burn_down(loopd, f"{eslint} --color src", f"{eslint} --fix {{files}}", kills_at=(75, 45))
    assert loop["problems"][0] == 75
