"""cargo's failed tests, and its paths, which start at the workspace's root."""

import os
import re
import tomllib
from functools import cached_property
from pathlib import Path
from typing import Any

from loopd.verify.problems.collector import Collector, cut_blocks, sections
from loopd.verify.problems.paths import matching, read_source

_CRATE = re.compile(r"\n +(?:Compiling|Checking) \S++ v\S++ \((/[^\n]{1,1024})\)")
_START = re.compile(r"\n(?: +Running (?:unittests )?([^\n(]{1,1024}+)\([^\n]*+\n\n)?running \d+ tests?(?=\n)")
_END = re.compile(r"\ntest result: ")
_BINARY = re.compile(r"/(\w{1,200})-[0-9a-f]{16}\)\n")
_OUTPUT = re.compile(r"\n---- ([^\n]{1,1024}) stdout ----")
_DOCTEST = re.compile(r"(.+?) - (.*)\(line (\d{1,9})\)")
_MOST_CRATES = 200


def read(text: str, found: Collector) -> str:
    """Also tells the readers after it where the workspace is."""
    if ".rs:" not in text and "\ntest result: " not in text and "\nrunning " not in text:
        return text
    crates = list(dict.fromkeys(_CRATE.findall(text)))[:_MOST_CRATES]
    roots = [root for folder in (*found.folders, *crates) if (root := _workspace_root(folder))]
    found.folders = list(dict.fromkeys([*found.folders, *roots]))
    if not roots:
        return text
    blocks, rest = cut_blocks(text, _START, _END)
    workspaces = _Workspaces(found)
    for block in blocks:
        found.crashed |= not _END.search(block)
        _read_tests(block, found, workspaces)
    return rest


def _manifest(folder: str | Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_source(f"{folder}/Cargo.toml"))
    except (ValueError, RecursionError):
        return {}


def _workspace_root(folder: str) -> str | None:
    if not os.path.isfile(f"{folder}/Cargo.toml"):
        return None
    return str(
        next((p for p in (Path(folder), *Path(folder).parents) if "workspace" in _manifest(p)), folder)
    )


class _Workspaces:
    """Finds the file of a test that failed without naming a place."""

    def __init__(self, found: Collector) -> None:
        self._found = found

    @cached_property
    def _crates(self) -> dict[str, str]:
        folders = list(self._found.folders)
        for root in self._found.folders:
            match _manifest(root):
                case {"workspace": {"members": [*members]}}:
                    folders += [folder for member in members for folder in matching(root, str(member))]
        crates = {}
        for folder in folders:
            match _manifest(folder):
                case {"package": {"name": str(name)}}:
                    crates[name.replace("-", "_")] = folder
        return crates

    def file_of(self, test: str, binary: str, main_file: str) -> str | None:
        folders = [self._crates[binary]] if binary in self._crates else list(self._crates.values())
        modules = [os.path.dirname(main_file), *test.split("::")[:-1][:20]]
        stems = ["/".join(modules[:depth]) for depth in range(len(modules), 1, -1)]
        files = [*(stem + ending for stem in stems for ending in (".rs", "/mod.rs")), main_file]
        return next((path for file in files if (path := self._found.find(file, folders))), None)


def _read_tests(block: str, found: Collector, workspaces: _Workspaces) -> None:
    details, has_failures, names = block.rpartition("\nfailures:\n")
    if not has_failures:
        return
    outputs = {header[1]: output for header, output in sections(_OUTPUT, details)}
    start, binary = _START.match(block), _BINARY.search(block[:2000])
    main_file = (start[1] or "").strip() if start else ""
    for name in map(str.strip, names.partition("\n\n")[0].split("\n")):
        if doctest := _DOCTEST.match(name[:1024]):
            found.add_failed_test(found.find(doctest[1]), doctest[3], f"The example for {doctest[2].strip()}")
            continue
        output = outputs.pop(name, "").replace(" at ", "\n")
        if own_file := workspaces.file_of(name, binary[1] if binary else "", main_file):
            found.add_failed_test(own_file, found.line_in(own_file, output), name)
        else:
            path, line = next(found.frames(output), (None, None))
            found.add_failed_test(path, line, name)
