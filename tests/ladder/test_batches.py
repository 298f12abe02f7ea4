"""Only plain edits skip the three-way merge."""

import asyncio

import pytest

from loopd.workspace.batches import replace_files
from loopd.workspace.checkout import open_checkout
from tests.support.repos import commit, git, make_repo


@pytest.mark.parametrize(
    ("changes", "taken", "expected"),
    [
        ([{"a": "1"}, {"d/b": "2"}, {}], [True, True, True], {"a": "1", "d/b": "2"}),
        ([{"a": "1"}, {"a": "2", "d/b": "2"}], [True, False], {"a": "1"}),
        ([{"a": "1", "new": "1"}, {"d/b": None}, {"a": "#!"}], [False] * 3, {}),
    ],
)
def test_which_changes_go_in_at_once(tmp_path, changes, taken, expected):
    repo = make_repo(tmp_path / "repo", {"a": "0", "d/b": "0"})
    start = git(repo, "rev-parse", "HEAD")

    def tree_with(files):
        git(repo, "reset", "-q", "--hard", start)
        commit(repo, files)
        return git(repo, "rev-parse", "HEAD^{tree}")

    base = tree_with({})
    spans = [(base, tree_with(files)) for files in changes]

    async def merge():
        return await replace_files(await open_checkout(repo, tmp_path / "state"), base, spans)

    assert asyncio.run(merge()) == (tree_with(expected), taken)
