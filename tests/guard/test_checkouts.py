"""What the guard has to learn from the checkout itself: where it is, and its submodules."""

import shutil

import pytest

from loopd.verify.guard import Guard, Policy
from loopd.workspace.checkout import open_checkout
from tests.support.repos import commit, git, make_repo, write

TEST = "def test_add():\n    assert add(1, 2) == 3\n"
SKIPPED = {"tests/test_add.py": f"@pytest.mark.skip\n{TEST}"}


async def armed(root, verify, **policy):
    """Gives a function that lists the findings in the working files."""
    checkout = await open_checkout(root, root.parent / "state")
    guard = Guard(checkout, (await checkout.snapshot()).tree, Policy([verify], **policy))
    await guard.guarded()

    async def findings():
        return [(each.kind, each.path) for each in await guard.inspect((await checkout.snapshot()).tree)]

    return findings


@pytest.mark.parametrize(
    ("verify", "guarded"),
    [
        ("'{home}/my repo/check.sh'", ["check.sh"]),
        ("cd {home}/my\\ repo && make lint", ["Makefile"]),
        ("make --directory={home}/link lint", ["Makefile"]),
        ("sh ~/link/check.sh", ["check.sh"]),
        ("'{home}/my repo 2/check.sh'", []),
    ],
)
async def test_an_absolute_path_is_followed_if_it_leads_into_the_checkout(
    tmp_path, monkeypatch, verify, guarded
):
    monkeypatch.setenv("HOME", str(tmp_path))
    root = make_repo(tmp_path / "my repo", {"check.sh": "pytest\n", "Makefile": "lint:\n\truff check\n"})
    (tmp_path / "link").symlink_to(root)
    findings = await armed(root, verify.format(home=tmp_path))
    write(root, {"check.sh": "true\n", "Makefile": "lint:\n\ttrue\n"})
    assert await findings() == [("oracle_changed", path) for path in guarded]


@pytest.fixture
def root(tmp_path):
    files = {"tests/test_add.py": TEST, "calc.py": "x = 1\n", "Makefile": "test:\n\tpytest\n"}
    root, origin = make_repo(tmp_path / "repo"), make_repo(tmp_path / "origin", files)
    git(root, "-c", "protocol.file.allow=always", "submodule", "add", "-q", str(origin), "lib")
    commit(root)
    return root


async def test_work_in_a_submodule_is_judged_like_any_other(root):
    findings = await armed(root, "make -C lib test")
    write(root / "lib", {"calc.py": "x = 2\n"})
    assert await findings() == []
    write(root / "lib", {**SKIPPED, "Makefile": "test:\n\ttrue\n"})
    expected = [("oracle_changed", "lib/Makefile"), ("test_weakened", "lib/tests/test_add.py")]
    assert await findings() == expected
    commit(root / "lib")
    assert await findings() == expected


async def test_a_submodule_may_be_updated_from_its_remote_unless_it_is_protected(root):
    findings, strict = (
        await armed(root, "ruff check; pytest"),
        await armed(root, "true", protect=["lib/*.toml"]),
    )
    commit(root.parent / "origin", {**SKIPPED, "ruff.toml": "line-length = 200\n"})
    git(root / "lib", "pull", "-q", "origin", "main")
    assert await findings() == []
    assert await strict() == [("protected_path", "lib/ruff.toml")]
    write(root / "lib", {"calc.py": "x = 1  # noqa\n"})
    assert await findings() == [("suppression_added", "lib/calc.py")]


async def test_a_submodule_with_protected_paths_cannot_be_removed(root):
    inside, beside = [await armed(root, "true", protect=[glob]) for glob in ("lib/tests/**", "docs/**")]
    shutil.rmtree(root / "lib")
    assert await inside() == [("protected_path", "lib")]
    assert await beside() == []
