"""Pushing isolated work, whole or in parts, and opening a pull request for each."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from loopd.domain.commit_messages import CommitMessage
from loopd.domain.environments import Redactor
from loopd.domain.errors import Refusal
from loopd.domain.evidence import Check
from loopd.domain.isolation import Isolated, Origin
from loopd.domain.pull_request_text import Contents, Ruling, Trial, describe_work, rule_on
from loopd.domain.pull_requests import PullRequest, PullRequestOpened, PullRequests
from loopd.domain.text import one_line, storable
from loopd.engine.checking.examine import Examiner
from loopd.engine.goals.context import CHECK_SECONDS
from loopd.engine.shipping.subjects import Subject, subject_of
from loopd.engine.workdirs.workdir import Workdir
from loopd.engine.workshop import Workshop
from loopd.processes.tasks import finish_despite_cancellation
from loopd.verify.guard.layout import is_test_file
from loopd.workspace import branches, parts, trees
from loopd.workspace.checkout import Checkout
from loopd.workspace.forges import Proposal, choose_forge
from loopd.workspace.remotes import AsUser, find_destination, push, unpushed_commits
from loopd.workspace.trees import Difference

_LONGEST_TITLE = 120


@dataclass(frozen=True)
class Opened:
    request: PullRequest
    news: str
    """One line for the user."""


@dataclass(frozen=True)
class _Piece:
    """What goes into one request."""

    branch: str
    commit: str
    changes: list[Difference]
    owners: str | None = None


async def propose(
    workshop: Workshop, isolated: Isolated, env: Mapping[str, str], *, split: bool
) -> list[Opened]:
    """`env` has the logins. The checks run in the environment that the work had."""
    if isolated.origin is None:
        raise Refusal(
            "unsupported",
            f"An earlier release of Loopd made {isolated.branch}, so it may hold your untracked files. "
            "Look at its first commit, and push it yourself.",
        )
    engine, subject = workshop.engine, subject_of(workshop.engine.state, isolated.subject)
    checkout = await workshop.workdirs.require_checkout(Path(isolated.source))
    own_env = engine.environment(isolated.subject, subject.environment)
    home = await workshop.workdirs.open(
        isolated.subject, checkout.root / subject.folder, own_env, subject.settings
    )
    return await _Proposer(workshop, isolated, isolated.origin, subject, checkout, home).run(env, split)


@dataclass(frozen=True)
class _Proposer:
    workshop: Workshop
    isolated: Isolated
    origin: Origin
    subject: Subject
    checkout: Checkout
    home: Workdir
    """The work's folder in the user's checkout. Nothing runs there."""

    async def run(self, env: Mapping[str, str], split: bool) -> list[Opened]:
        checkout, origin, work, engine = self.checkout, self.origin, self.subject.work, self.workshop.engine
        tip = await branches.commit_of(checkout, f"refs/heads/{self.isolated.branch}")
        if not await trees.differences(checkout.git, origin.first_commit, tip):
            raise Refusal("no_changes", "The work has changed nothing, so there is nothing to propose.")
        user = AsUser(checkout.root, env, engine.new_mark())
        destination = await find_destination(checkout, origin.branch)
        forge, redact = choose_forge(user, destination), Redactor({**self.home.env, **env})
        earlier = engine.state.of(PullRequests).of(work.subject)
        if split or (earlier and all(each.owners for each in earlier)):
            pieces = await self._parts(tip, earlier)
        else:
            changes = await trees.differences(checkout.git, origin.commit, tip, renames=True)
            pieces = [_Piece(self.isolated.branch, tip, changes)]
        at_start = await self._trial(origin.commit) if pieces[1:] else None
        commits = await parts.commits_between(checkout, origin.first_commit, tip)
        unpushed, opened = await unpushed_commits(checkout, origin.commit), []
        for piece in pieces:
            ruling = await self._ruling(piece, at_start)
            body = describe_work(work, self._contents(piece, commits, unpushed), ruling)
            draft = not (work.is_done and ruling.holds)
            await push(
                checkout,
                user,
                destination.remote,
                commit=piece.commit,
                branch=piece.branch,
                start=origin.commit,
            )
            title = self._message(piece.owners).text(work.subject).partition("\n")[0]
            url, is_new = await forge.propose(Proposal(piece.branch, redact(title), redact(body), draft))
            request = PullRequest(
                branch=piece.branch, url=one_line(url, 500), draft=draft, owners=piece.owners
            )
            await engine.journal.commit(PullRequestOpened(subject=work.subject, request=request))
            opened.append(Opened(request, _news(request, is_new, ruling, is_done=work.is_done)))
        return opened

    async def _parts(self, tip: str, earlier: list[PullRequest]) -> list[_Piece]:
        checkout, start, subject = self.checkout, self.origin.commit, self.isolated.subject
        names, pieces = {each.owners: each.branch for each in earlier}, []
        for owners, changes in (await parts.group_by_owners(checkout, start, tip)).items():
            name = names.setdefault(owners, parts.name_part(self.isolated.branch, owners, {*names.values()}))
            message = self._message(owners).text(subject)
            commit = await parts.commit_part(checkout, f"{subject}/parts/{name}", start, changes, message)
            pieces.append(_Piece(name, commit, changes, owners))
        return pieces

    def _message(self, owners: str | None) -> CommitMessage:
        # An `@` would notify the team from a title or a commit.
        part = f" ({one_line(owners.replace('@', ''), 60)})" if owners else ""
        title = one_line(self.subject.title, _LONGEST_TITLE) + part
        template = self.isolated.shipping.commit_message
        return CommitMessage(title, agent=self.subject.work.agent, template=template)

    def _contents(self, piece: _Piece, commits: list[parts.Commit], unpushed: int) -> Contents:
        paths = {path for change in piece.changes for path in (change.old_path, change.path)}
        files = sorted(map(storable, paths))
        return Contents(
            files=files,
            commits=[(each.subject, each.body) for each in commits if not paths.isdisjoint(each.paths)],
            changed_tests=list(filter(is_test_file, files)),
            uncommitted=[path for path in self.origin.uncommitted if path in paths],
            unpushed=unpushed,
            owners=piece.owners,
        )

    async def _ruling(self, piece: _Piece, at_start: Trial | None) -> Ruling:
        files = self.home.relative(change.path for change in piece.changes)
        return rule_on(self.subject.work, await self._trial(piece.commit), files, at_start)

    async def _trial(self, commit: str) -> Trial:
        """A verdict belongs to a tree, so any but the one that passed is checked in a new worktree."""
        subject, worktrees = self.subject, self.workshop.worktrees
        tree = await branches.tree_of(self.checkout, commit)
        if tree == subject.work.passed_tree:
            return Trial()
        path = worktrees.path(f"{self.isolated.subject}-trial")
        timeout, folder = subject.timeout or CHECK_SECONDS, path / subject.check_folder
        try:
            workdir = await worktrees.make(self.home, path, tree)
            folder.mkdir(parents=True, exist_ok=True)
            checks = [Check("check", command, timeout, str(folder)) for command in subject.work.checks]
            evidence = await Examiner().examine(workdir, checks)
        finally:
            dropping = worktrees.drop(self.checkout, path, f"{self.isolated.subject}/trial")
            await finish_despite_cancellation(dropping)
        failed = [result for result in evidence.results if not (result.passed and evidence.held_still)]
        if not failed:
            return Trial()
        first, reading = failed[0], failed[0].reading
        is_whole = not (
            failed[1:] or first.timed_out or reading.crashed or reading.masked or reading.unlisted
        )
        return Trial(first.command, first.problems if is_whole and first.problems else None)


def _news(request: PullRequest, is_new: bool, ruling: Ruling, *, is_done: bool) -> str:
    part = f" for {one_line(request.owners)}" if request.owners else ""
    why = "" if not request.draft else ruling.text if is_done else "The work is not done."
    draft = f" It is a draft. {why}" if request.draft else ""
    return f"{'Opened' if is_new else 'Updated'} {request.url}{part or ' for ' + request.branch}.{draft}"
