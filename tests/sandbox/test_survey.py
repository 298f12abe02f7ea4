"""Which paths of a real checkout are kept read-only."""

import asyncio

import pytest

from loopd.domain.errors import Refusal
from loopd.domain.sandbox import protecting
from loopd.domain.settings import WorkSettings
from loopd.engine.sandbox import survey
from loopd.workspace.checkout import open_checkout
from tests.support.repos import make_repo, write

FILES = "a.py tests/a.py tests/deep/b.py tests/snaps/c.txt docs/a.md"


def ask(tmp_path, question):
    async def asking():
        return await question(await open_checkout(tmp_path / "repo", tmp_path / "state"))

    return asyncio.run(asking())


@pytest.mark.parametrize(
    ("protect", "allow", "paths"),
    [
        (["tests"], [], ["tests"]),
        (["tests/**"], ["test_skipped"], ["tests"]),
        (["*.md"], [], ["docs/a.md"]),
        (["tests/**"], ["tests/snaps/*"], ["tests/a.py", "tests/deep"]),
        (["tests"], ["protected_path"], []),
    ],
)
def test_protected_paths(tmp_path, protect, allow, paths):
    make_repo(tmp_path / "repo", dict.fromkeys(FILES.split(), ""))
    patterns = protecting(WorkSettings(), protect, allow).protect

    assert ask(tmp_path, lambda it: survey.survey_of(it, patterns, it.root)).protected == paths


def test_ignored_files_other_than_build_output(tmp_path, monkeypatch):
    make_repo(tmp_path / "repo", {".gitignore": ".env\n*.csv\ndata/\nbuild/\n*.pyc\n", "src/a.py": ""})
    names = ".env data/a/b.bin only/a.csv build/a.csv src/a.pyc .venv/pyvenv.cfg .mypy_cache/a"
    own_rules = {".venv/.gitignore": "*", ".mypy_cache/.gitignore": "*"}
    write(tmp_path / "repo", dict.fromkeys(names.split(), "") | own_rules)

    assert ask(tmp_path, lambda it: survey.ignored_in(it, [])) == [".env", ".venv", "data", "only/a.csv"]

    monkeypatch.setattr(survey, "MOST_IGNORED", 3)
    with pytest.raises(Refusal, match=r"has 4, such as .*sandbox\.writable"):
        ask(tmp_path, lambda it: survey.ignored_in(it, []))
    assert ask(tmp_path, lambda it: survey.ignored_in(it, ["*.csv"]))
