"""The workflow and the Kubernetes Job in docs/ci.md pass their linters, and their commands work."""

import re
import subprocess
import sys

import pytest
import yaml

from tests.support.forge import FakeForge
from tests.support.programs import ROOT, installed_program
from tests.support.repos import git, write

pytestmark = pytest.mark.slow
JOB, WORKFLOW, MANIFEST = re.findall(r"```\w+\n(.*?)```", (ROOT / "docs/ci.md").read_text(), re.DOTALL)


def test_the_workflow_passes_actionlint(tmp_path):
    actionlint = installed_program("ci-linters/actionlint/bin/actionlint", "ci-linters")
    for text, is_good in ((WORKFLOW, True), (WORKFLOW.replace("matrix.package", "matrix.packet"), False)):
        done = subprocess.run([actionlint, "-"], input=text, cwd=tmp_path, capture_output=True, text=True)
        assert (done.returncode == 0) == is_good, done.stdout


def test_the_manifest_fits_the_kubernetes_schema(tmp_path):
    library = installed_program("ci-linters/kubernetes", "ci-linters")
    (tmp_path / "good.yaml").write_text(MANIFEST)
    (tmp_path / "misspelt.yaml").write_text(MANIFEST.replace("completionMode", "completionMod"))
    command = [sys.executable, "-m", "kubernetes_validate", "--strict", "good.yaml", "misspelt.yaml"]
    done = subprocess.run(command, cwd=tmp_path, env={"PYTHONPATH": library}, capture_output=True, text=True)
    good, misspelt = (done.stdout + done.stderr).strip().split("\n", 1)
    assert "good.yaml passed" in good
    assert "completionMod'" in misspelt


@pytest.fixture
def forge(project):
    """Of two packages, `api` has nothing to do."""
    makefile = "test:\n\ttest -e mended\n"
    packages = {f"packages/{name}/Makefile": makefile for name in ("api", "web")}
    project.commit({".loopd.toml": JOB, "packages/api/mended": "", **packages})
    plan = [{"cost": 0.01}, {"call": "task_create", "with": {"title": "Mend it"}}]
    work = [
        {"cost": 0.01},
        {"write": {"mended": ""}},
        {"call": "task_update", "with": {"status": "completed"}},
    ]
    project.loopd.configure(default_agent=project.agent(turns=[plan, work]).name)
    with FakeForge(project.scratch) as forge:
        env = forge.serve(project.folder, project.loopd.env)
        # A runner has no name or address for git.
        project.loopd.env = {
            name: value for name, value in env.items() if not re.match("GIT_(AUTH|COMM)", name)
        }
        yield forge


def shell(command, folder, env):
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.offline
def test_the_workflows_command_mends_each_package(project, forge):
    mend = yaml.safe_load(WORKFLOW)["jobs"]["mend"]
    reports = []
    for package in mend["strategy"]["matrix"]["package"]:
        summary, step = project.scratch / f"summary-{package}", mend["steps"][-1]
        summary.touch()
        env = {name: package for name, value in step["env"].items() if value == "${{ matrix.package }}"}
        env |= {"GITHUB_RUN_ID": "7", "GITHUB_STEP_SUMMARY": str(summary)}
        shell(["bash", "-ec", step["run"]], project.folder, project.loopd.env | env)
        reports.append(summary.read_text())
    assert [request.head for request in forge.requests] == ["mend/web-7"]
    assert git(forge.remote, "diff", "--name-only", "main", "mend/web-7") == "packages/web/mended"
    assert "nothing to do" in reports[0]
    assert reports[1] == project.ok("get_loop_report")["document"]["text"]


@pytest.mark.offline
def test_the_kubernetes_jobs_script_mends_the_package_of_its_index(project, forge):
    [container] = yaml.safe_load(MANIFEST)["spec"]["template"]["spec"]["containers"]
    pod, report = project.scratch / "pod", project.scratch / "termination-log"
    pod.mkdir()
    # The forge serves no clones, so the bare repository does, and a hook then gives the clone its address.
    address = git(project.folder, "config", "remote.origin.url")
    hook = f"git config remote.origin.url {address}; git config remote.origin.pushurl {forge.remote}"
    write(project.scratch, {"template/hooks/post-checkout": f"#!/bin/sh\n{hook}\n"})
    env = {each["name"]: each["value"] for each in container["env"]} | {
        "REPOSITORY": str(forge.remote),
        "REPORT": str(report),
        "JOB_COMPLETION_INDEX": "1",
        "HOSTNAME": "mend-tests-1",
        "GIT_CONFIG_GLOBAL": str(project.scratch / "gitconfig"),
        "GIT_TEMPLATE_DIR": str(project.scratch / "template"),
    }
    shell([*container["command"], *container["args"]], pod, project.loopd.env | env)
    assert [request.head for request in forge.requests] == ["mend/mend-tests-1"]
    assert report.read_text().startswith("# The tests pass\n")
