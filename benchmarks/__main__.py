"""Runs every benchmark, or those named: `python -m benchmarks [NAME...]`. Use a quiet machine."""

import argparse
import ast
import subprocess
import sys
import time
from pathlib import Path

FOLDER = Path(__file__).parent


def summaries():
    """Of the modules that can be run."""
    sources = {path.stem: path.read_text() for path in sorted(FOLDER.glob("[!_]*.py"))}
    return {
        name: ast.get_docstring(ast.parse(source)).splitlines()[0]
        for name, source in sources.items()
        if '__name__ == "__main__"' in source
    }


def main():
    known = summaries()
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        epilog="\n".join(f"{name:18}{summary}" for name, summary in known.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("names", nargs="*", metavar="NAME")
    names = parser.parse_args().names or list(known)
    if unknown := set(names) - known.keys():
        parser.error(f"there is no benchmark {unknown.pop()}; choose from {', '.join(known)}")
    broken = []
    for name in names:
        print(f"\n{name}: {known[name]}", flush=True)
        began = time.monotonic()
        if subprocess.run([sys.executable, "-u", "-m", f"benchmarks.{name}"], cwd=FOLDER.parent).returncode:
            broken.append(name)
        print(f"({time.monotonic() - began:.0f} s)", flush=True)
    return f"Did not run to the end: {', '.join(broken)}" if broken else 0


sys.exit(main())
