"""Pushing a branch, as the user would: with their logins and their pre-push hook, and never by force."""

import asyncio
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from loopd.domain.environments import Redactor
from loopd.domain.errors import Refusal
from loopd.domain.text import duration, one_line
from loopd.processes.spawn import DRAIN_SECONDS, spawn
from loopd.workspace.checkout import Checkout
from loopd.workspace.git import DEADLINE_SECONDS

_UNATTENDED = {"GIT_TERMINAL_PROMPT": "0", "NO_COLOR": "1"}
_LEFT_OUT = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "CLICOLOR_FORCE", "GH_FORCE_TTY")
_LOGIN_IN_URL = re.compile(r"(?<=://)[^/@\s]+@")


class Answer(NamedTuple):
    code: int
    output: str
    complaint: str
    """The end of its standard error, fit to be shown."""


@dataclass(frozen=True)
class AsUser:
    """Runs a program that reaches the network in the user's name. Nothing can be typed into it."""

    folder: Path
    env: Mapping[str, str]
    mark: str

    async def run(self, *argv: str) -> Answer:
        env = {name: value for name, value in self.env.items() if name not in _LEFT_OUT} | _UNATTENDED
        try:
            child = await spawn(argv, cwd=self.folder, env=env, mark=self.mark, separate_stderr=True)
        except OSError as error:
            raise Refusal("push_failed", f"Can't run {argv[0]}: {error.strerror}.") from None
        assert child.stderr is not None
        reading = asyncio.gather(child.stdout.read(), child.stderr.read())
        try:
            async with asyncio.timeout(DEADLINE_SECONDS):
                code = await child.wait()
            await child.tree.end()  # A helper, such as a shared SSH connection, may hold the pipes.
            output, errors = (
                data.decode(errors="replace") for data in await asyncio.wait_for(reading, DRAIN_SECONDS)
            )
        except TimeoutError:
            message = f"`{' '.join(argv[:2])}` did not end within {duration(DEADLINE_SECONDS)}. Try again."
            raise Refusal("push_failed", message) from None
        finally:
            reading.cancel()
            await child.close()
        complaint = _LOGIN_IN_URL.sub("", Redactor(env)(errors))[-400:]
        return Answer(code, output, one_line(complaint, 400).rstrip("."))


@dataclass(frozen=True)
class Destination:
    remote: str
    """Where branches are pushed."""
    url: str
    target_url: str
    """The repository that is asked to merge them. It differs from `url` when that is a fork."""
    base: str | None
    """The branch to merge into; None for the repository's default."""
    has_several_remotes: bool


async def find_destination(checkout: Checkout, branch: str | None) -> Destination:
    """For work that began on the user's `branch`."""
    git = checkout.git
    remotes = (await git.line("remote")).splitlines()
    settings = (f"branch.{branch}.pushRemote", "remote.pushDefault", f"branch.{branch}.remote")
    own, usual, tracked = [await git.ask("config", name) for name in settings]
    only = remotes[0] if len(remotes) == 1 else None
    remote = next((name for name in (own, usual, "origin", tracked, only) if name in remotes), None)
    if remote is None:
        cure = (
            "Choose one with `git config remote.pushDefault NAME`"
            if remotes
            else "Add one with `git remote add`"
        )
        raise Refusal("no_remote", f"Loopd knows no remote to push to. {cure}.")
    target = tracked if tracked and tracked in remotes else remote
    followed = (await git.ask("config", f"branch.{branch}.merge") or "").removeprefix("refs/heads/")
    bases = [
        name
        for name in (branch, followed)
        if name and await git.ask("rev-parse", "--verify", "--quiet", f"refs/remotes/{target}/{name}")
    ]
    url, target_url = [
        _LOGIN_IN_URL.sub("", await git.line("remote", "get-url", "--", name)) for name in (remote, target)
    ]
    return Destination(remote, url, target_url, bases[0] if bases else None, only is None)


async def unpushed_commits(checkout: Checkout, commit: str) -> int:
    """How many commits up to this one are on no remote, as far as the last fetch showed."""
    return int(await checkout.git.line("rev-list", "--count", commit, "--not", "--remotes", "--"))


async def push(
    checkout: Checkout, user: AsUser, remote: str, *, commit: str, branch: str, start: str
) -> None:
    """`start` is the commit on which the work began."""
    ref = f"refs/heads/{branch}"
    url = await checkout.git.line("remote", "get-url", "--push", "--", remote)
    there = (await user.run("git", "ls-remote", "--", url, ref)).output.split()
    # A push would fast-forward such a branch, and so skip the review.
    if there and await checkout.git.ask("merge-base", "--is-ancestor", there[0], start) is not None:
        message = f"{remote} has a branch called {branch} that is not this work's, so nothing was pushed."
        raise Refusal("branch_exists", message)
    options = ("--porcelain", "--no-follow-tags", "--recurse-submodules=no")
    answer = await user.run("git", "push", *options, "--", remote, f"{commit}:{ref}")
    if "\t[rejected]" in answer.output:
        raise Refusal(
            "push_failed",
            f"{branch} on {remote} has commits that yours lacks, and Loopd never forces a push. "
            f"Pull them into your {branch}, and run `loopd pr` again.",
        )
    if answer.code:
        message = (
            f"git could not push {branch} to {remote}: {answer.complaint}. Fix that, and run `loopd pr`."
        )
        raise Refusal("push_failed", message)
