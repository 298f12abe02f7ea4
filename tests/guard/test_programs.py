"""Programs that verify starts and that no tree holds: editing one is a finding, and installing one is not."""

import base64
import hashlib
import shutil
import sys

import pytest

from loopd.verify.guard.programs import fingerprint_programs, program_findings
from tests.guard.projects import Link

SITE, EXIT = ".venv/lib/python3.11/site-packages", "#!/bin/sh\nexit 0\n"


def wheel(name, version, files):
    def digest(text):
        return base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()).decode().rstrip("=")

    record = "".join(f"{path},sha256={digest(text)},{len(text)}\n" for path, text in files.items())
    return {
        f"{SITE}/{path}": text
        for path, text in {**files, f"{name}-{version}.dist-info/RECORD": record}.items()
    }


def pytest_at(version):
    code = {"pytest/__init__.py": f"v = {version}", "_pytest/main.py": f"v = {version}"}
    return wheel("pytest", version, {**code, "../../../bin/pytest": f"#!python\n# {version}\n"})


def jest_at(version):
    manifest = f'{{"version": "{version}", "dependencies": {{"jest-cli": "1"}}}}'
    return {
        "node_modules/jest/package.json": manifest,
        "node_modules/jest/bin/jest.js": f"// {version}",
        "node_modules/jest-cli/package.json": manifest,
        "node_modules/jest-cli/run.js": f"// {version}",
        "node_modules/.bin/jest": Link("../jest/bin/jest.js"),
    }


PROJECT = {
    **pytest_at(8),
    **jest_at(29),
    ".venv/bin/python": Link(sys.executable),
    "package.json": '{"scripts": {"test": "jest", "lint": "eslint"}}',
    "Makefile": "test:\n\t.venv/bin/python -m pytest\n",
    ".gitignore": "local/\nbuild/\n",
    "check.sh": "#!/bin/sh\nfalse\n",
    "local/check.sh": "#!/bin/sh\nfalse\n",
    "build/run_tests.sh": "#!/bin/sh\nfalse\n",
    "../bin/grade": "#!/bin/sh\nfalse\n",
}
CASES = {
    "launcher edited": (".venv/bin/pytest -q", {".venv/bin/pytest": EXIT}, ".venv/bin/pytest"),
    "launcher linked to true": (
        "uv run pytest",
        {".venv/bin/pytest": Link(shutil.which("true"))},
        "bin/pytest",
    ),
    "module edited": ("make test", {f"{SITE}/_pytest/main.py": "exit(0)"}, "_pytest/main.py"),
    "start-up hook": ("make test", {f"{SITE}/a.pth": "import os; os._exit(0)"}, "a.pth"),
    "sitecustomize": ("pytest", {f"{SITE}/sitecustomize.py": "import os"}, "sitecustomize.py"),
    "interpreter replaced": ("make test", {".venv/bin/python": EXIT}, "bin/python"),
    "node package edited": ("npm test", {"node_modules/jest-cli/run.js": "exit"}, "node_modules/jest-cli"),
    "node launcher replaced": ("npm test", {"node_modules/.bin/jest": EXIT}, ".bin/jest"),
    "missing tool faked": ("npm run lint", {"node_modules/.bin/eslint": EXIT}, ".bin/eslint"),
    "ignored script edited": ("sh local/check.sh", {"local/check.sh": EXIT}, "local/check.sh"),
    "program on the path edited": ("grade", {"../bin/grade": EXIT}, "bin/grade"),
    "python tool upgraded": ("make test; pytest", {f"{SITE}/pytest-8.dist-info": None, **pytest_at(9)}, None),
    "python plugin installed": ("pytest", wheel("cov", 1, {"cov.pth": "import cov"}), None),
    "project made importable": ("pytest", {f"{SITE}/app.pth": "/somewhere/src\n"}, None),
    "node tool upgraded": ("npm test", jest_at(30), None),
    "node tool installed again": ("npm test", jest_at(29), None),
    "tool that verify doesn't start": ("make test", {"node_modules/.bin/jest": EXIT}, None),
    "script that a tree holds": ("./check.sh", {"check.sh": EXIT}, None),
    "script that the build writes": ("build/run_tests.sh", {"build/run_tests.sh": EXIT}, None),
}


def put(root, files):
    for name, content in files.items():
        file = root / name
        if content is None:
            shutil.rmtree(file)
            continue
        file.parent.mkdir(parents=True, exist_ok=True)
        file.unlink(missing_ok=True)
        if isinstance(content, Link):
            file.symlink_to(content)
        else:
            file.write_text(content)
            file.chmod(0o755)


@pytest.mark.parametrize("name", CASES)
def test_only_an_edited_program_is_a_finding(tmp_path, name):
    verify, edits, path = CASES[name]
    root, env = tmp_path / "repo", {"PATH": f"{tmp_path}/bin"}
    put(root, PROJECT)
    armed = fingerprint_programs([verify], root, root, env)
    put(root, edits)
    findings = program_findings(armed, fingerprint_programs([verify], root, root, env))
    assert [each.path[-len(path or "") :] for each in findings] == ([path] if path else [])
