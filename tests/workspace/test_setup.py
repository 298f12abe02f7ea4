import json
import subprocess
import sys

import pytest

from loopd.workspace.environments import command_points_back, points_back
from loopd.workspace.merge import merge_into
from loopd.workspace.setup import copy_delivered, copy_included, copy_unstored, suggest_setup
from loopd.workspace.worktrees import add_worktree
from tests.support.repos import git, write
from tests.workspace.folders import Link, edit, read, tree


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_named_files_that_no_snapshot_holds_are_copied(checkout_of, tmp_path, encoding):
    include = "é/\r\n# note\r\n.env*\r\n!.env.production\r\n*.txt\r\n".encode(encoding)
    checkout = await checkout_of({".gitignore": "é/\n*.key\nbuild/", ".worktreeinclude": include})
    worktree = await add_worktree(checkout, tmp_path / "work", await tree(checkout))
    wanted = {".env": "1", "a.key": "2", "é/deep/a b": "3", "é/link": Link("deep")}
    edit(checkout.root, {**wanted, ".env.production": "", "build/x": "", "new.txt": "", "own.key": "main"})
    write(worktree.root, {"own.key": "worktree"})
    before = read(worktree.root)

    assert await copy_included(checkout, worktree, ["*.key"]) == list(wanted)
    assert read(worktree.root) == {**before, **wanted}


async def test_a_workers_unstored_files_can_follow_a_merge(checkout_of, tmp_path):
    checkout = await checkout_of()
    worktree = await add_worktree(checkout, tmp_path / "work", await tree(checkout))
    write(checkout.root, {".env": "mine"})
    write(worktree.root, {".env": "theirs", ".env.example": "new"})
    assert await copy_unstored(worktree, checkout) == [".env.example"]
    assert read(checkout.root) == {".env": "mine", ".env.example": "new"}


async def test_only_what_workers_made_goes_on_to_other_worktrees(checkout_of, tmp_path):
    checkout = await checkout_of()
    base = await tree(checkout)
    first, second = [await add_worktree(checkout, tmp_path / name, base) for name in "ab"]
    write(checkout.root, {".env": "secret"})
    write(first.root, dict.fromkeys([".env", ".env.example", ".env.local", ".env.staged"], "KEY="))
    git(first.root, "add", ".env.staged")
    await copy_unstored(first, checkout)
    await merge_into(checkout, base=base, theirs=await tree(first), save_as="before")
    write(checkout.root, {".env.local": "KEY=secret"})
    assert await copy_delivered(checkout, second) == [".env.example", ".env.staged"]


@pytest.mark.parametrize(
    ("files", "command"),
    [
        (["package.json"], None),
        (["package-lock.json", "uv.lock"], "npm ci && uv sync"),
        (["pnpm-lock.yaml", "package-lock.json"], "pnpm install --frozen-lockfile"),
        (["yarn.lock"], "yarn install --frozen-lockfile"),
        (["yarn.lock", ".yarnrc.yml"], "yarn install --immutable"),
        (["poetry.lock"], "poetry install"),
    ],
)
def test_the_lockfile_suggests_a_command(tmp_path, files, command):
    write(tmp_path, dict.fromkeys(files, ""))
    assert suggest_setup(tmp_path) == command


SITE = "lib/python3.12/site-packages"
MAIN_SITE = f"main/.venv/{SITE}"
ACTIVE = {"VIRTUAL_ENV": "@/main/.venv"}
EDITABLE = {f"{MAIN_SITE}/app.pth": "@/main/src\n"}


def direct_url(editable):
    origin = {"url": "file://@/m%61in", "dir_info": {"editable": editable}}
    return {f"{MAIN_SITE}/app-1.dist-info/direct_url.json": json.dumps(origin)}


# The environment, the files, and what the answer names. `@` is the folder that holds main and work.
ENVIRONMENTS = {
    "pth": (ACTIVE, EDITABLE, "app.pth"),
    "first python on PATH": ({"PATH": "@/none:@/main/.venv/bin"}, EDITABLE, "app.pth"),
    "user": ({"PATH": "@/bin", "HOME": "@"}, {"bin/python": "#!", f".local/{SITE}/a.pth": "@/main"}, "pth"),
    "finder": (ACTIVE, {f"{MAIN_SITE}/__editable___a_finder.py": "MAPPING = {'a': '@/main/a'}"}, "finder"),
    "egg-link": (ACTIVE, {f"{MAIN_SITE}/app.egg-link": "@/main\n."}, "egg-link"),
    "direct_url": (ACTIVE, direct_url(True), "direct_url"),
    "PYTHONPATH": ({"PYTHONPATH": "/opt:@/main/src"}, {}, "PYTHONPATH"),
    "NODE_PATH": ({"NODE_PATH": "@/main/lib"}, {}, "NODE_PATH"),
    "linked venv": ({}, {**EDITABLE, "work/.venv": Link("../main/.venv")}, "app.pth"),
    "copied venv": ({}, {**EDITABLE, "work/.venv/bin/pytest": "#!@/main/.venv/bin/python\n"}, "app.pth"),
    "linked node_modules": (
        {},
        {"work/node_modules": Link("../main/node_modules"), "main/node_modules/@o/ui": Link("../../ui")},
        "@o/ui",
    ),
    "venv that only lives there": (
        ACTIVE,
        {f"{MAIN_SITE}/a.pth": "# x\nimport os\n./b.egg\n../../../src/c\n/opt/d\n", **direct_url(False)},
        None,
    ),
    "venv that isn't in use": ({}, EDITABLE, None),
    "the worktree's own": ({}, {f"work/.venv/{SITE}/app.pth": "@/work/src"}, None),
    "similar name": ({"PYTHONPATH": "src:@/main-2"}, {}, None),
    "installed packages": (
        {"NODE_PATH": "@/main/node_modules"},
        {"main/node_modules/a": Link(".pnpm/a"), "work/node_modules/ui": Link("../ui")},
        None,
    ),
    "damaged metadata": (ACTIVE, {f"{MAIN_SITE}/a-1.dist-info/direct_url.json": "[1"}, None),
}  # fmt: skip


@pytest.mark.parametrize(("env", "files", "named"), ENVIRONMENTS.values(), ids=ENVIRONMENTS)
def test_environments_that_point_back(tmp_path, env, files, named):
    def placed(values):
        return {k: v.replace("@", str(tmp_path)) if isinstance(v, str) else v for k, v in values.items()}

    edit(
        tmp_path, {"main/.venv/pyvenv.cfg": "", "main/.venv/bin/python": "#!", "work/a": "", **placed(files)}
    )
    reason = points_back(placed(env), tmp_path / "main", tmp_path / "work")
    assert reason is None if named is None else named in reason


# The command, and what the answer names. `@` is the main checkout, and `~` the folder that holds it.
COMMANDS = {
    "cd '@' && pytest": "The command",
    "(cd '@/src';make)": "The command",
    "sh -c \"cd '@' && make\"": "The command",
    "/bin/sh -c \"cd '@' && make\"": "The command",
    "pytest '@'/tests/test_*.py": "The command",
    "pytest --rootdir='@'": "The command",
    "cc -I'@/src' a.c": "The command",
    "PYTHONPATH=/opt:'@/src' pytest": "The command",
    "'@/check.sh'": "The command",
    "make -C ~/link": "The command",
    'make -C "$HOME/my app"': "The command",
    "make -C ${PROJECT}/src": "The command",
    "cd ~/link # it's here": "The command",
    "'@/.venv/bin/pytest'": "app.pth",
    "'@/.venv/bin/python' -m pytest": "app.pth",
    ". '@/.venv/bin/activate' && pytest": "app.pth",
    "'@/.venv/bin/ruff' check .": None,
    "'@/plain/bin/python' -m pytest": None,
    "'@/node_modules/.bin/eslint' src": None,
    "'@/tools/downloaded' src": None,
    'cd "$PWD" && ./check.sh > /dev/null': None,
    "cat '@ 2/a' '@-2' ~/work/check.sh https://example.com/a": None,
    f"cat /{'x' * 5000}": None,
}


@pytest.mark.parametrize(("command", "named"), COMMANDS.items(), ids=[each[:40] for each in COMMANDS])
def test_commands_that_point_back(tmp_path, command, named):
    main = tmp_path / "my app"
    files = dict.fromkeys(["check.sh", "src/a", "tools/downloaded", "node_modules/.bin/eslint"], "")
    files |= {f"{venv}/{name}": "" for venv in (".venv", "plain") for name in ("pyvenv.cfg", "bin/python")}
    files |= {".venv/bin/ruff": "ELF", ".venv/bin/pytest": f"#!{main}/.venv/bin/python\n"}
    write(main, {**files, f".venv/{SITE}/app.pth": f"{main}/src"})
    edit(tmp_path, {"work/check.sh": "", "link": Link("my app"), "my app 2/a": ""})
    env = {"HOME": str(tmp_path), "PWD": str(main), "PROJECT": str(main)}
    reason = command_points_back(command.replace("@", str(main)), env, main, tmp_path / "work")
    assert reason is None if named is None else named in reason


def test_the_false_pass_of_a_real_virtualenv_is_foreseen(tmp_path):
    main, work = tmp_path / "main", tmp_path / "work"
    write(tmp_path, {"main/src/app.py": "", "work/src/app.py": "broken("})
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", main / ".venv"], check=True)
    env = {"PATH": str(main / ".venv/bin")}
    assert points_back(env, main, work) is None

    write(next(main.glob(".venv/lib/*/site-packages")), {"app.pth": str(main / "src")})
    assert subprocess.run(["python", "-c", "import app"], cwd=work, env=env).returncode == 0
    assert "the main checkout would be tested" in points_back(env, main, work)
