"""What the garbage collector may do around a fork. Each test has an interpreter of its own."""

import subprocess
import sys

from tests.support.server import PATIENCE

START = """
import gc, os, psutil
from loopd.processes.devices import Pty

def start(*argv, cwd="/"):
    return Pty(argv[0], argv, cwd, {}, 80, 24)
"""


def printed_by(script):
    done = subprocess.run([sys.executable, "-c", START + script], capture_output=True, timeout=PATIENCE)
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout


def test_a_failed_start_is_cleaned_up_without_a_collection():
    script = """
gc.disable()
process = psutil.Process()
before = process.num_fds()
try:
    start("/bin/sh", cwd="/no/such/folder")
except FileNotFoundError:
    print(process.num_fds() - before, process.children(), gc.isenabled())
"""
    assert printed_by(script) == b"0 [] False\n"


def test_no_finalizer_of_ours_writes_to_a_commands_terminal():
    script = """
class Litter:
    def __del__(self):
        os.write(2, b"litter")

def make_a_collection_due():
    litter = Litter()
    litter.cycle = litter
    del litter
    return [[] for _ in range(10_000)]

os.register_at_fork(after_in_child=make_a_collection_due)
pty = start("/bin/sh", "-c", "printf own; read end")
print(os.read(pty.output, 100), gc.isenabled())
"""
    assert printed_by(script) == b"b'own' True\n"
