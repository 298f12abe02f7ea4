"""A small project with a linter, and a client that runs loops in it."""

import itertools
import re

from loopd.client.connection import Connection
from tests.support.fake_agent import FakeAgent
from tests.support.repos import commit, git, make_repo, write

LINT = "./lint.sh"
LINTER = """#!/bin/sh
! grep -rn BAD src /dev/null
"""
FIX = "sed -i.bak s/BAD/good/ {files} && rm -f src/*.bak"
DO_TASK = 'echo done > "$LOOPD_TASK_TITLE"'
_numbers = itertools.count()


def bad_files(files, lines=1):
    return {f"src/f{number:02}.txt": "BAD\n" * lines for number in range(files)}


class Project:
    def __init__(self, loopd, folder, scratch):
        self.loopd, self.folder, self.scratch = loopd, folder, scratch
        self._client = None

    @staticmethod
    def prepare(loopd):
        make_repo(loopd.repo, {"lint.sh": LINTER, "src/clean.txt": "fine\n"})

    @classmethod
    def in_worktree(cls, loopd, scratch):
        folder = scratch.resolve() / "prøject dir"
        git(loopd.repo, "worktree", "add", "-q", "-b", f"test-{next(_numbers)}", folder)
        return cls(loopd, folder, scratch.resolve())

    @property
    def client(self):
        if self._client is None or self._client.process.poll() is not None:
            self._client = self.loopd.lsp(cwd=self.folder).subscribe()
        return self._client

    def reconnect(self):
        self._client = None

    def close(self):
        if (loop := self.call("get_loop")).get("ok") and self.folder.name in loop["loop"]["workdir"]:
            self.call("clear_loop")
        self.client.process.kill()

    def commit(self, files):
        commit(self.folder, files)

    def write(self, files):
        write(self.folder, files)

    def read(self, name):
        return (self.folder / name).read_text()

    def git(self, *args):
        return git(self.folder, *args)

    def run(self, *args, **options):
        return self.loopd.run(*args, **{"cwd": self.folder} | options)

    def agent(self, **script):
        """A scripted ACP agent; its name is `.name`."""
        fake = FakeAgent(self.scratch, **script)
        fake.name = f"fake{next(_numbers)}"
        self.loopd.configure(agents={fake.name: fake.settings})
        return fake

    def call(self, tool, /, **arguments):
        return self.client.call(tool, **arguments)

    def ok(self, tool, /, **arguments):
        result = self.call(tool, **arguments)
        assert result["ok"], result
        return result

    def refused(self, tool, /, **arguments):
        result = self.call(tool, **arguments)
        assert not result["ok"], result
        assert "\n" not in result["message"]
        return result

    def arm(self, verify=LINT, **arguments):
        return self.ok("setup_loop", **{"goal": "Tidy up", "verify_command": verify} | arguments)["loop"]

    def until(self, holds, loop_id=None):
        while True:
            seen = len(self.client.notifications)
            loop = self.ok("get_loop", loop_id=loop_id)["loop"]
            if holds(loop):
                return loop
            assert loop["status"] != "stopped", loop
            self.client.wait(lambda seen=seen: len(self.client.notifications) > seen)

    def end(self, loop_id=None):
        return self.until(lambda loop: loop["status"] == "stopped", loop_id)

    def finish(self, verify=LINT, **arguments):
        return self.end(self.arm(verify, **arguments)["id"])

    def resume(self, **arguments):
        return self.end(self.ok("resume_loop", **arguments)["loop"]["id"])

    def report(self):
        return self.ok("get_loop_report")["document"]["text"]

    def lines(self, name):
        """Of a file outside the checkout, where commands keep count."""
        path = self.scratch / name
        return path.read_text().splitlines() if path.exists() else []

    def counting(self, name, text="x"):
        return f'echo "{text}" >> "{self.scratch / name}"'

    def as_owner(self, name, monkeypatch):
        monkeypatch.setattr("os.environ", dict(self.loopd.env))
        return Connection(self.folder, owner=name)


def own_worktrees(project, loop):
    return [line for line in project.git("worktree", "list").splitlines() if loop["id"] in line]


def statuses(loop):
    return [task["status"] for task in loop["tasks"]]


def findings_in_report(project):
    """Each file and standing. Only the report has the findings that are merely shown."""
    pattern = r"(?m)^- \*\*(Open|For your review|Accepted|Allowed):\*\* ([^: ]+)"
    return sorted((path, standing) for standing, path in re.findall(pattern, project.report()))
