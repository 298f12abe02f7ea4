"""Saving jobs in a test's repository."""

import tomlkit

from tests.support.loops import FIX, LINT


def job(goal="Tidy up", verify=LINT, worker=FIX, **keys):
    return {"goal": goal, "verify_command": verify} | ({"worker": worker} if worker else {}) | keys


def save_jobs(project, files=None, **jobs):
    project.commit({".loopd.toml": tomlkit.dumps({"jobs": jobs}), **(files or {})})


def fates(project):
    return [entry["status"] for entry in project.ok("list_queue")["entries"]]


def inbox(project):
    return [(message["kind"], message["text"]) for message in project.ok("read_inbox")["messages"]]


def stored(loopd):
    """Every byte that Loopd and the timers wrote."""
    files = [*(loopd.loopd_home / "state").rglob("*"), *loopd.home.rglob("*")]
    return b"".join(path.read_bytes() for path in files if path.is_file())
