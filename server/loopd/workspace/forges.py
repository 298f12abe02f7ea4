"""Opening and updating pull requests through the user's own `gh` or `glab`."""

import json
import re
import shutil
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

from loopd.domain.errors import Refusal
from loopd.workspace.remotes import AsUser, Destination

_HOST_AND_PROJECT = re.compile(r"(?:\w+://)?(?:[^@/]+@)?([^:/]*)(?::\d+/|[:/])(.*?)(?:\.git)?/?")


@dataclass(frozen=True)
class Proposal:
    branch: str
    title: str
    body: str
    draft: bool


@dataclass(frozen=True)
class OpenRequest:
    number: int
    url: str
    draft: bool


class Forge(ABC):
    program: ClassVar[str]

    def __init__(self, user: AsUser, destination: Destination) -> None:
        self._user = user
        self._destination = destination
        # With one remote the program finds the repository itself, even through an SSH alias.
        self._repository = [f"--repo={destination.target_url}"] if destination.has_several_remotes else []
        self._fork = _split(destination.url)[1] if destination.url != destination.target_url else None

    async def propose(self, proposal: Proposal) -> tuple[str, bool]:
        """The request's address, and whether it is new. One that is open keeps its title."""
        if found := await self._find(proposal.branch):
            await self._update(found, proposal)
            return found.url, False
        output = await self._create(proposal)
        return str([output.strip(), *re.findall(r"https?://\S+", output)][-1]), True

    @abstractmethod
    async def _find(self, branch: str) -> OpenRequest | None: ...

    @abstractmethod
    async def _create(self, proposal: Proposal) -> str: ...

    @abstractmethod
    async def _update(self, request: OpenRequest, proposal: Proposal) -> None: ...

    async def _run(self, *args: str) -> str:
        answer = await self._user.run(self.program, *args)
        if answer.code:
            raise Refusal(
                "pull_request_failed",
                f"The work is pushed, but `{self.program} {args[0]} {args[1]}` failed: {answer.complaint}. "
                "Fix that, and run `loopd pr`.",
            )
        return answer.output

    async def _look_up(self, *args: str) -> Any:
        """None if it fails, as it does when there is no request. Any other fault recurs, and is told then."""
        try:
            return json.loads(await self._run(*args, *self._repository))
        except (Refusal, ValueError):
            return None


class GitHub(Forge):
    program = "gh"

    async def _find(self, branch: str) -> OpenRequest | None:
        found = await self._look_up(
            "pr", "view", self._head(branch), "--json=number,url,state,isDraft,headRefName"
        )
        # A branch called `12` is taken for the number of somebody else's request.
        if found and (found["state"], found["headRefName"]) == ("OPEN", branch):
            return OpenRequest(found["number"], found["url"], found["isDraft"])
        return None

    async def _create(self, proposal: Proposal) -> str:
        base = ["--base", self._destination.base] if self._destination.base else []
        text = ["--title", proposal.title, "--body", proposal.body]
        options = ["--head", self._head(proposal.branch), *base, *text, *["--draft"] * proposal.draft]
        return await self._run("pr", "create", *options, *self._repository)

    async def _update(self, request: OpenRequest, proposal: Proposal) -> None:
        try:
            await self._run("pr", "edit", request.url, "--body", proposal.body)
        except Refusal:  # Older releases of gh ask for fields that GitHub has since dropped.
            host, path = _split(request.url)
            address = f"repos/{path.rpartition('/pull/')[0]}/pulls/{request.number}"
            await self._run("api", address, "--hostname", host, "-X", "PATCH", "-f", f"body={proposal.body}")
        if request.draft != proposal.draft:
            await self._run("pr", "ready", request.url, *["--undo"] * proposal.draft)

    def _head(self, branch: str) -> str:
        return f"{self._fork.partition('/')[0]}:{branch}" if self._fork else branch


class GitLab(Forge):
    program = "glab"

    async def _find(self, branch: str) -> OpenRequest | None:
        for found in await self._look_up("mr", "list", "--source-branch", branch, "--output", "json") or []:
            if (found["source_project_id"] != found["target_project_id"]) == bool(self._fork):
                return OpenRequest(found["iid"], found["web_url"], found["draft"])
        return None

    async def _create(self, proposal: Proposal) -> str:
        base = ["--target-branch", self._destination.base] if self._destination.base else []
        head = ["--head", self._destination.url] if self._repository else []
        text = ["--title", proposal.title, "--description", proposal.body]
        options = ["--source-branch", proposal.branch, *base, *head, *text, *["--draft"] * proposal.draft]
        return await self._run("mr", "create", *options, "--yes", *self._repository)

    async def _update(self, request: OpenRequest, proposal: Proposal) -> None:
        state = ["--draft" if proposal.draft else "--ready"] if request.draft != proposal.draft else []
        options = ["--description", proposal.body, *state, "--yes", *self._repository]
        await self._run("mr", "update", str(request.number), *options)


def choose_forge(user: AsUser, destination: Destination) -> Forge:
    """By the remote's host. For a host with another name, by the project's CI file and what is installed."""
    host = _split(destination.target_url)[0].lower()
    usual: list[type[GitHub | GitLab]] = (
        [GitLab, GitHub] if (user.folder / ".gitlab-ci.yml").exists() else [GitHub, GitLab]
    )
    kinds = [GitLab] if "gitlab" in host else [GitHub] if "github" in host else usual
    for kind in kinds:
        if shutil.which(kind.program, path=user.env.get("PATH")):
            return kind(user, destination)
    names = " or ".join(f"`{kind.program}`" for kind in kinds)
    raise Refusal("no_forge", f"Loopd opens pull requests with {names}. Install it, and log in with it.")


def _split(url: str) -> tuple[str, str]:
    """A remote's host and the project's path there."""
    match = _HOST_AND_PROJECT.fullmatch(url)
    return (match[1], match[2]) if match else ("", url)
