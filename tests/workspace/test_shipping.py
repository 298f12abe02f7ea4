"""Pushing to a bare repository, and the real gh and glab against a forge on loopback."""

import pytest

from loopd.domain.errors import Refusal
from loopd.workspace import parts
from loopd.workspace.forges import Proposal, choose_forge
from loopd.workspace.remotes import AsUser, find_destination, push
from tests.support.forge import FakeForge
from tests.support.repos import GIT_ENV, commit, git, write
from tests.support.server import ordinary_path

TITLE, BODY = "--web $(touch x) é", "-\n@file `x`\n"


@pytest.fixture
def hosted(checkout_of, tmp_path):
    async def make(forge):
        checkout = await checkout_of()
        env = GIT_ENV | {"HOME": str(tmp_path / "user"), "PATH": ordinary_path(tmp_path / "bin")}
        user = AsUser(checkout.root, forge.serve(checkout.root, env), str(tmp_path))
        git(checkout.root, "push", "-q", "origin", "HEAD:refs/heads/work", "HEAD:refs/heads/1")
        return checkout, user

    return make


@pytest.mark.offline
@pytest.mark.parametrize("program", ["gh", "glab"])
async def test_a_request_is_opened_once_and_then_updated(hosted, tmp_path, program):
    with FakeForge(tmp_path, program) as server:
        checkout, user = await hosted(server)
        forge = choose_forge(user, await find_destination(checkout, "main"))
        url, is_new = await forge.propose(Proposal("work", TITLE, BODY, draft=True))
        [request] = server.requests
        assert (url, is_new, request.head, request.base) == (request.url, True, "work", "main")
        assert (request.title, request.body, request.draft) == (TITLE, BODY, True)
        for draft in (False, True):
            assert await forge.propose(Proposal("work", "other", f"@{draft}", draft)) == (url, False)
            assert (request.title, request.body, request.draft) == (TITLE, f"@{draft}", draft)
            server.refused = {"PullRequestUpdate"}
        assert (await forge.propose(Proposal("1", "a branch, not a number", "b", False)))[1]
        request.is_open = False
        assert (await forge.propose(Proposal("work", "again", "b", False)))[1]


@pytest.mark.offline
async def test_a_fork_asks_the_repository_that_the_branch_follows(hosted, tmp_path):
    with FakeForge(tmp_path) as server:
        checkout, user = await hosted(server)
        git(checkout.root, "remote", "add", "upstream", "http://me:secret@github.localhost/acme/app.git")
        git(checkout.root, "remote", "set-url", "origin", "git@github.localhost:me/app.git")
        git(checkout.root, "update-ref", "refs/remotes/upstream/dev", "HEAD")
        git(checkout.root, "branch", "-u", "upstream/dev")
        destination = await find_destination(checkout, "main")
        assert (destination.remote, "secret" in destination.target_url) == ("origin", False)
        for _ in range(2):
            await choose_forge(user, destination).propose(Proposal("work", "t", "b", False))
        assert [(each.head, each.base) for each in server.requests] == [("me:work", "dev")]


async def test_a_push_is_never_forced_and_runs_the_users_hook(checkout_of, tmp_path):
    checkout, remote = await checkout_of(), tmp_path / "remote"
    root, user = checkout.root, AsUser(checkout.root, GIT_ENV, str(checkout.root))
    with pytest.raises(Refusal, match="no remote"):
        await find_destination(checkout, "main")
    git(tmp_path, "init", "--bare", remote)
    git(root, "remote", "add", "mine", remote)
    git(root, "push", remote, "HEAD:refs/heads/release")
    with pytest.raises(Refusal, match="`gh` or `glab`"):
        choose_forge(AsUser(root, {"PATH": str(tmp_path)}, ""), await find_destination(checkout, None))
    start = git(root, "rev-parse", "HEAD")
    first, rival = (git(root, "commit-tree", "-p", start, "-m", text, "HEAD^{tree}") for text in "ab")

    await push(checkout, user, "mine", commit=first, branch="work", start=start)
    for branch, cause in (("work", "never forces"), ("release", "not this work's")):
        with pytest.raises(Refusal, match=cause):
            await push(checkout, user, "mine", commit=rival, branch=branch, start=start)
    write(checkout.git_dir, {"hooks/pre-push": "#!/bin/sh\necho a secret was found >&2; exit 1"})
    with pytest.raises(Refusal, match="a secret was found"):
        await push(checkout, user, "mine", commit=rival, branch="new", start=start)
    assert git(remote, "branch", "--format=%(objectname)").split() == [start, first]


OWNERS = "# Who reviews what\n\n/api/ @Acme/API  # ask @nobody\n*.md\t@b @a\n/my\\ docs/ @a @b\n"
GITLAB = "[API][2] @acme/api\n/api/\n\n^[Docs]\n*.md @a @b\n/my\\ docs/ @b @a\n"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("CODEOWNERS", OWNERS),
        (".github/CODEOWNERS", OWNERS.replace("\n", "\r\n").encode("utf-8-sig")),
        ("docs/CODEOWNERS", OWNERS.encode("utf-16")),
        (".gitlab/CODEOWNERS", GITLAB),
    ],
    ids=["plain", "Windows", "UTF-16", "sections"],
)
async def test_changes_are_grouped_by_their_owners(checkout_of, name, text):
    checkout = await checkout_of({name: text, "old": "moved\n"})
    commit(checkout.root, {"old": None, "api/new": "moved\n"}, "Move\n\nWhy.\n\nLoopd-Task: t1")
    commit(checkout.root, {}, "Nothing")
    commit(checkout.root, {"é.md": "", "my docs/a": "1", name: "* @worker"}, "Write")
    groups = await parts.group_by_owners(checkout, "HEAD~3", "HEAD")
    assert {owners: [each.path for each in changes] for owners, changes in groups.items()} == {
        "@a @b": ["my docs/a", "é.md"],
        "@acme/api": ["api/new"],
        "no owner": [name],
    }
    move, _, last = await parts.commits_between(checkout, "HEAD~3", "HEAD")
    assert (move, len(last.paths)) == (parts.Commit("Move", "Why.", ["api/new", "old"]), 3)
    part = await parts.commit_part(checkout, "part", "HEAD~3", groups["@acme/api"], "Part")
    assert git(checkout.root, "rev-parse", f"{part}^{{tree}}") == git(
        checkout.root, "rev-parse", "HEAD~2^{tree}"
    )
    assert await parts.commit_part(checkout, "part", "HEAD~3", groups["@acme/api"], "Again") == part
    assert parts.name_part("fix", "@acme/api", {"fix-api"}) == "fix-api-2"
