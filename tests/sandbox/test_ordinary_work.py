"""Real tools, which must not notice the sandbox. Nothing is fetched: each dependency is a local file."""

import io
import json
import socket
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

from tests.support.programs import installed_program, system_program
from tests.support.repos import git, make_repo, write

pytestmark = pytest.mark.slow


def add_to_path(box, *programs):
    """Only these programs, and none of their neighbours."""
    folder = box.home / "tools"
    folder.mkdir(exist_ok=True)
    for program in map(Path, programs):
        (folder / program.name).symlink_to(program)
    box.env["PATH"] += f":{folder}"


def test_pytest_and_mypy_keep_their_caches_and_get_a_temporary_folder(box):
    test = "def test_it(tmp_path) -> None:\n    (tmp_path / 'a').write_text('a')\n"
    write(box.tree, {"test_a.py": test, "a.py": "number: int = 1\n"})
    assert "1 passed" in box.ok("PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest -q -W error")
    assert "Success" in box.ok("mypy a.py")
    assert (box.tree / ".pytest_cache").is_dir() and (box.tree / ".mypy_cache").is_dir()


def test_git_reads_a_worktree_whose_repository_is_read_only(box):
    make_repo(box.tree, {"a.txt": "old\n"})
    state = box.home / "state"
    worktree = state / "worktrees/one"
    git(box.tree, "worktree", "add", "-q", "--detach", worktree)
    options = {
        "tree": worktree,
        "source": box.tree,
        "git_folders": [box.tree / ".git"],
        "loopd_hidden": [state],
    }

    assert (
        box.ok("echo new > a.txt; touch b.txt; git status --porcelain", **options) == " M a.txt\n?? b.txt\n"
    )
    assert "-old\n+new\n" in box.ok("git diff", **options)
    assert box.ok("git log --format=%s; git show HEAD:a.txt", **options) == "start\nold\n"
    assert "Loopd records the work itself" in box.run("git commit -am change", **options).denial


def test_a_test_database_on_loopback_is_reached(box):
    with socket.create_server(("127.0.0.1", 0)) as server:
        box.ok(
            f"python -c \"import socket; socket.create_connection({server.getsockname()}).sendall(b'hi')\""
        )
        with server.accept()[0] as link:
            assert link.recv(2) == b"hi"


def test_a_python_dependency_is_installed_in_the_trees_own_environment(box):
    with zipfile.ZipFile(box.home / "dep-1-py3-none-any.whl", "w") as wheel:
        wheel.writestr("dep.py", "print('imported')")
        wheel.writestr("dep-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: dep\nVersion: 1\n")
        wheel.writestr(
            "dep-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr("dep-1.dist-info/RECORD", "")

    box.env["UV_OFFLINE"] = "1"
    install = "uv pip install -q --no-index --python .venv ~/dep-1-py3-none-any.whl"
    box.ok(f"uv venv -q --python '{sys.executable}' .venv")

    # The user's own environment holds files that no checkpoint has.
    assert 'add ".venv" to `sandbox.writable`' in box.run(install, ignored=[".venv"]).denial
    assert box.ok(f"{install} 2>/dev/null && .venv/bin/python -c 'import dep'") == "imported\n"
    assert any((box.home / ".cache/uv").iterdir())


def test_npm_installs_through_its_cache_and_runs_tests(box):
    add_to_path(box, system_program("npm"), system_program("node"))
    with tarfile.open(box.home / "dep.tgz", "w:gz") as package:
        for name, text in {"package.json": '{"name": "dep", "version": "1.0.0"}', "index.js": ""}.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            package.addfile(entry, io.BytesIO(text.encode()))
    test = "node -e \"require('dep')\" && mkdir -p node_modules/.cache/tool"
    write(box.tree, {"package.json": json.dumps({"name": "project", "scripts": {"test": test}})})
    write(box.home, {".npmrc": "offline=true\nupdate-notifier=false\naudit=false\nfund=false\n"})

    box.ok("npm install ../dep.tgz")
    assert (box.home / ".npm/_cacache").is_dir()
    box.ok("npm test", ignored=["node_modules"])


@pytest.mark.soak
def test_cargo_builds_and_tests_with_a_dependency_from_its_cache(box):
    root = subprocess.check_output([system_program("rustc"), "--print", "sysroot"], text=True).strip()
    add_to_path(box, *Path(root, "bin").iterdir(), *map(system_program, ("cc", "ld", "as")))
    manifest = '[package]\nname = "{}"\nversion = "1.0.0"\nedition = "2021"\n'.format
    dependency = make_repo(box.home / "dep", {"Cargo.toml": manifest("dep"), "src/lib.rs": "pub fn f() {}"})
    needs = f'[dependencies]\ndep = {{ git = "{dependency.as_uri()}" }}\n'
    write(box.tree, {"Cargo.toml": manifest("project") + needs, "src/lib.rs": "#[test] fn t() { dep::f() }"})

    output = box.ok("cargo test")
    assert "1 passed" in output and "warning" not in output
    assert (box.home / ".cargo/git/db").is_dir()


@pytest.mark.soak
def test_go_builds_and_tests_with_its_cache(box):
    add_to_path(box, installed_program("go/bin/go", "optional/go"))
    box.env |= {"GOPROXY": "off", "GOTOOLCHAIN": "local", "CGO_ENABLED": "0"}
    test = 'package a\nimport "testing"\nfunc TestA(t *testing.T) { t.TempDir() }\n'
    write(box.tree, {"go.mod": "module a\n", "a_test.go": test})
    assert box.ok("go test ./...").startswith("ok")
    assert any((box.home / ".cache/go-build").iterdir())
