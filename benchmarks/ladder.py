"""docutils 0.18.1 with --fix against the bare fixer, and with --learn against a scripted model alone."""

import contextlib
import shutil
import subprocess

from benchmarks.plumbing import Client, figure, report, scratch_loopd, timed
from tests.support.fake_agent import FakeAgent
from tests.support.programs import installed_program
from tests.support.repos import commit, git, make_repo

RUFF = "ruff check --isolated --no-cache --select"
FIVE_RULES = f"{RUFF} UP004,UP008,UP009,UP010,UP025"
ONE_RULE = f"{RUFF} UP025"
LEARNED = """\
rule: {kind: string_start, regex: '^[uU]', pattern: $START}
transform: {QUOTE: 'substring($START, startChar=1)'}
fix: $QUOTE
"""


@contextlib.contextmanager
def docutils():
    with scratch_loopd() as loopd:
        source = installed_program("docutils/docutils", "docutils")
        shutil.copytree(source, loopd.repo / "docutils", ignore=shutil.ignore_patterns("__pycache__"))
        make_repo(loopd.repo)
        yield loopd


def fixer():
    with docutils() as loopd:
        line = f"{FIVE_RULES} -q --fix docutils && {FIVE_RULES} -q docutils"
        bare = timed(lambda: subprocess.run(line, shell=True, cwd=loopd.repo, env=loopd.env, check=True))
        commit(loopd.repo)
        fixed = git(loopd.repo, "rev-parse", "HEAD^{tree}")
    with docutils() as loopd:
        client = Client(loopd)
        client.call("loopd_status")
        took, loop = client.timed_loop(
            verify_command=f"{FIVE_RULES} docutils", fix=f"{FIVE_RULES} --fix {{files}}", worker="false"
        )
    assert (loop["iterations"], loop["passedTree"]) == (0, fixed)
    report(f"{loop['problems'][0]:,} problems with --fix, and no agent run", took, "bare", bare)
    figure("More than the fixer and verify run bare", took - bare, "s", 5)


def agent_runs(*, learn):
    with docutils() as loopd:
        proposal = {"call": "propose_rule", "with": {"rule": LEARNED}}
        model = FakeAgent(
            loopd.scratch,
            turns=[[{"shell": f"{ONE_RULE} --fix $LOOPD_TASK_FILES"}]],
            rules=[{"when": "Write an ast-grep rule", "steps": [proposal]}],
        )
        loopd.configure(agents={"scripted": model.settings})
        _, loop = Client(loopd).timed_loop(
            verify_command=f"{ONE_RULE} docutils", agent="scripted", learn=learn
        )
        return len(model.prompts), loop


def learning():
    (ours, learned), (theirs, plain) = agent_runs(learn=True), agent_runs(learn=False)
    assert learned["passedTree"] == plain["passedTree"]
    work = f"Agent runs for {plain['problems'][0]:,} problems of one rule, --learn"
    report(work, ours, "without", theirs, 0.1, unit="")


if __name__ == "__main__":
    fixer()
    learning()
