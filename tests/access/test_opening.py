"""Looking at a repository runs nothing that is in it."""

import json

from loopd.operations.dispatch import load_handlers
from loopd.operations.views import _SOURCES
from loopd.protocol.registry import operations
from tests.support.repos import git, make_repo, write

MODULES = ("sitecustomize", "json", "platformdirs", "pydantic", "loopd/__init__", "conftest", "setup")
HOOKS = ("post-index-change", "reference-transaction", "post-checkout", "pre-commit")


def test_opening_a_repository_runs_nothing_from_it(loopd):
    traces = loopd.scratch / "traces"
    traces.mkdir()

    def trace(name):
        return f"touch {traces}/{name.replace('/', '-')}"

    files = {f"{name}.py": f"import os\nos.system({trace(name)!r})\n" for name in MODULES}
    files |= {
        name: f"#!/bin/sh\n{trace(name)}\n" for name in ("git", "opencode", "node_modules/.bin/opencode")
    }
    files |= {
        "Makefile": f"X := $(shell {trace('make')})\ntest:\n\t{trace('make-test')}\n",
        "package.json": json.dumps({"scripts": {"test": trace("npm"), "prepare": trace("npm")}}),
        ".envrc": trace("envrc"),
        ".gitattributes": "* filter=own diff=own\n",
        ".loopd.toml": f"default_checks = ['{trace('check')}']\n[worktree]\nsetup = '{trace('setup')}'\n",
        "tasks.md": f"- [ ] Run `{trace('plan')}`\n",
    }
    make_repo(loopd.repo, files)
    write(loopd.repo, {f".git/hooks/{name}": f"#!/bin/sh\n{trace(name)}\n" for name in HOOKS})
    for key in ("core.fsmonitor", "core.pager", "filter.own.clean", "diff.own.textconv", "diff.external"):
        git(loopd.repo, "config", key, f"{trace(key)}; cat")
    write(loopd.repo, {"tasks.md": files["tasks.md"] + "- [ ] An edit for git to look at\n"})

    for command in (["status"], ["doctor"], ["plan", "tasks.md"], ["goal", "models"], ["cmd", "list"]):
        loopd.run(*command)
    document = {"uri": (loopd.repo / "setup.py").as_uri()}
    opened = document | {"languageId": "python", "version": 1, "text": ""}
    loopd.client.notify("textDocument/didOpen", {"textDocument": opened})
    loopd.client.notify("textDocument/didSave", {"textDocument": document})
    load_handlers()
    choices = {source: loopd.call("list_choices", source=source) for source in _SOURCES}
    for row in operations().values():
        if row.read_only:
            loopd.call(row.tool)
    assert trace("check") in [option["value"] for option in choices["verify_commands"]["options"]]
    assert list(traces.iterdir()) == []

    git(loopd.repo, "add", "tasks.md")
    assert "filter.own.clean" in [path.name for path in traces.iterdir()], "the traces must work"


def test_a_repository_cannot_name_an_agent(loopd):
    make_repo(loopd.repo, {".loopd.toml": "[agents.mine]\ncommand = ['touch', 'ran']\n"})
    refused = loopd.call("setup_loop", goal="g", verify_command="false", agent="mine")
    assert "A repository can't set `agents`" in refused["message"]
    assert not (loopd.repo / "ran").exists()
