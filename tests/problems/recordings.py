"""The output of real tools on the projects in samples/projects.toml.

To record it again, put the tools that samples/cases.toml names on PATH and run
`python -m tests.problems.recordings [CASE...]`.
"""

import os
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from loopd.verify.problems import announcing_folders

SAMPLES = Path(__file__).parent / "samples"
CASES = tomllib.loads((SAMPLES / "cases.toml").read_text(encoding="utf-8"))
PROJECTS = tomllib.loads((SAMPLES / "projects.toml").read_text(encoding="utf-8"))
WORKDIR = "/WORKDIR"
REPORT = "report.xml"


def write_project(name, folder):
    for path, content in PROJECTS[name].items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(content, encoding="utf-8")


def replay(name, folder):
    """Sets the folder up as the case's command left it, and returns the output and the exit code."""
    write_project(CASES[name]["project"], folder)
    if (report := SAMPLES / f"{name}.xml").exists():
        (folder / REPORT).write_bytes(report.read_bytes().replace(WORKDIR.encode(), bytes(folder)))
    status, _, output = (SAMPLES / f"{name}.txt").read_bytes().decode().partition("\n")
    return output.replace(WORKDIR, str(folder)), int(status.removeprefix("exit "))


def _neutral(text, folder):
    text = text.replace(str(folder), WORKDIR)
    text = re.sub(r'hostname="[^"]*"', 'hostname="host"', text)
    text = re.sub(r"[\w./-]*/(node_modules|site-packages|lib/python3|bin/python)", r"/TOOLS/\1", text)
    return re.sub(r"/[\w./-]*/src/(testing|runtime)/", r"/TOOLS/go/src/\1/", text)


def record(name, scratch):
    folder = scratch / name
    write_project(CASES[name]["project"], folder)
    environment = {
        "PATH": os.environ["PATH"],
        "HOME": str(scratch / "home"),
        "RUSTUP_HOME": os.environ.get("RUSTUP_HOME", str(Path.home() / ".rustup")),
        "LANG": "C.UTF-8",
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "GOTOOLCHAIN": "local",
        "GOPROXY": "off",
        "CARGO_NET_OFFLINE": "true",
        "npm_config_update_notifier": "false",
    }
    command = announcing_folders(CASES[name]["command"], folder)
    run = subprocess.run(
        ["sh", "-c", f"exec 2>&1; {command}"], cwd=folder, env=environment, capture_output=True
    )
    output = _neutral(run.stdout.decode(), folder)
    (SAMPLES / f"{name}.txt").write_bytes(f"exit {run.returncode}\n{output}".encode())
    if (folder / REPORT).exists():
        (SAMPLES / f"{name}.xml").write_bytes(
            _neutral((folder / REPORT).read_bytes().decode(), folder).encode()
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as temporary:
        for case in sys.argv[1:] or CASES:
            record(case, Path(temporary).resolve())
