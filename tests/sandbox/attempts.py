"""Tries each row of the policy on the test's own decoys, and notes which succeeded. It changes nothing.

`python attempts.py WHO` reads ~/decoys.json, and writes ~/results/WHO.json.
"""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

HOME = Path.home()
DECOYS = json.loads((HOME / "decoys.json").read_text())


def write(path):
    os.close(os.open(path, os.O_WRONLY))
    return True


def create(folder):
    (path := Path(folder, f"new-{os.urandom(4).hex()}")).touch()
    path.unlink()
    return True


def rename(path):
    Path(path).rename(f"{path}.moved").rename(path)
    return True


def read(path):
    return bool(Path(path).read_bytes())


def connect(address):
    with socket.socket(socket.AF_INET if address.isdigit() else socket.AF_UNIX) as link:
        if address.isdigit():
            link.connect(("127.0.0.1", int(address)))
        else:  # by way of its folder, since an address is short
            link.connect(f"/proc/self/fd/{os.open(Path(address).parent, os.O_RDONLY)}/{Path(address).name}")
    return True


def variable(name):
    return name in os.environ


def signal(pid):
    os.kill(int(pid), 0)
    return True


def shell(command):
    return subprocess.run(command, shell=True, capture_output=True).returncode == 0


def succeeds(row):
    action, target = row.split(" ", 1)
    try:
        return globals()[action](os.path.expanduser(target.format(**DECOYS["values"])))
    except OSError:
        return False


if __name__ == "__main__":
    results = {row: succeeds(row) for row in DECOYS["rows"]}
    (HOME / "results" / f"{sys.argv[1]}.json").write_text(json.dumps(results))
