"""Evidence from outside the tree: the programs that verify starts, which git ignores or never sees.

A fingerprint is `RELEASE DIGEST`. Two of them tell of an edit when only the digest differs. A Python file
that is as its installer recorded it gets no fingerprint at all, so installing and upgrading change nothing.
"""

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from loopd.domain.findings import Finding
from loopd.domain.text import storable
from loopd.verify.guard import installed, shell
from loopd.verify.guard.layout import is_oracle_script
from loopd.verify.guard.policy import Globs
from loopd.verify.guard.reach import follow, is_interpreter
from loopd.verify.guard.signs import Sign, as_findings
from loopd.verify.guard.tree import LARGEST_FILE, ROOT, Listing, Tree, decode, join, upwards

_LOCAL_PROGRAMS = ("node_modules/.bin", ".venv/bin", "venv/bin", "vendor/bin")
_INSTALLED = re.compile(r"(?:^|/)(?:node_modules|\.?venv[^/]*|\.?env|\.tox|\.nox|vendor|site-packages)/")
_BUILT = re.compile(r"(?:^|/)(?:[._]?build|dist|target|out|obj|cmake-build[^/]*)/")
_SYSTEM = ("/usr/bin/", "/usr/sbin/", "/usr/lib", "/usr/share/", "/bin/", "/sbin/", "/nix/", "/opt/homebrew/")
_START_UP_HOOKS = ("*.pth", "sitecustomize.py", "usercustomize.py", "sitecustomize/__init__.py")
_NO_RELEASE = "-"
_SMALLEST_TOOL = 200_000
"""In bytes. A compiled program below this size is no linter or test runner, but may be `true`."""


class _Disk(Tree):
    """The working files, for following verify where no snapshot is at hand."""

    def __init__(self, root: Path) -> None:
        def rooted(word: str) -> str:
            return ROOT + word.removeprefix(str(root)) if word.startswith(f"{root}/") else word

        super().__init__(Listing({}, {}, rooted), {}, {}, {})
        self._root = root

    def blob(self, path: str) -> str | None:
        return path if not _INSTALLED.search(path) and os.path.isfile(f"{self._root}/{path}") else None

    def text(self, path: str) -> str | None:
        return decode(installed.start_of(self._root / path, LARGEST_FILE)) if path in self else None

    def ignores(self, path: str) -> bool:
        lists = [(".git/info/exclude", ""), *((join(each, ".gitignore"), each) for each in upwards(path))]
        return any(path in Globs.of_file(self.text(name) or "", folder) for name, folder in lists)


def fingerprint_programs(
    commands: Iterable[str], folder: Path, root: Path, env: Mapping[str, str]
) -> dict[str, str]:
    """By path, which is relative to the root if it is inside. It reads the disk, so call it in a thread."""
    programs = _Programs(root, env)
    for command in follow(commands, join("", os.path.relpath(folder, root)), programs.disk).started:
        if "\0" not in "".join(command.words):
            programs.add(command)
    return programs.fingerprints


class _Programs:
    def __init__(self, root: Path, env: Mapping[str, str]) -> None:
        self.disk = _Disk(root)
        self.fingerprints: dict[str, str] = {}
        self._root, self._env = root, env
        self._seen: set[Path] = set()

    def add(self, command: shell.Command) -> None:
        name, *arguments = command.words
        for program in self._candidates(name, command):
            self._add_program(program)
            for module in shell.option_values(arguments[:3], ("-m",)) if "python" in program.name else ():
                self._add_module(module.partition(".")[0], program)
        for script in shell.operands(arguments)[:1] if is_interpreter(os.path.basename(name)) else ():
            for program in self._candidates(script if "/" in script else f"./{script}", command):
                self._add_program(program)

    def _candidates(self, name: str, command: shell.Command) -> Iterator[Path]:
        """The files that the name may mean, less those that a tree holds or that the work builds."""
        folder = self._root / command.folder
        if "/" in name:
            word = f"{self._root}{name.removeprefix(ROOT)}" if name.startswith(f"{ROOT}/") else name
            word = re.sub(r"^(?:~|\$HOME|\$\{HOME\})(?=/)", lambda _: self._env.get("HOME", "~"), word)
            found = [os.path.normpath(folder / word)]
        else:
            # Package managers and `uv run` put these folders first.
            local = (
                f"{self._root / up}/{each}" for up in upwards(command.folder) for each in _LOCAL_PROGRAMS
            )
            on_path = os.pathsep.join(str(folder / each) for each in os.get_exec_path(self._env))
            found = [*(f"{each}/{name}" for each in local), shutil.which(name, path=on_path) or ""]
        for file in map(Path, filter(os.path.isfile, found)):
            path = self._name(file)
            if path.startswith("/") or _INSTALLED.search(path) or self._is_unseen_script(path, name, command):
                yield file

    def _is_unseen_script(self, path: str, name: str, command: shell.Command) -> bool:
        start = installed.start_of(self._root / path)
        is_shell = start.startswith(b"#!") or path.endswith(".sh")
        judges = "/" not in name or is_oracle_script(path, command.folder, is_shell, command.captured)
        is_written = b"\0" not in start and not _BUILT.search(path)
        return judges and is_written and ("/" not in name or self.disk.ignores(path))

    def _name(self, file: Path) -> str:
        return storable(str(file.relative_to(self._root) if file.is_relative_to(self._root) else file))

    def _note(self, file: Path, digest: str = "", release: str = _NO_RELEASE) -> None:
        self.fingerprints[self._name(file)] = f"{release} {digest or installed.digest(file)}"

    def _add_program(self, program: Path) -> None:
        if program in self._seen or str(program).startswith(_SYSTEM):
            return
        self._seen.add(program)
        real = Path(os.path.realpath(program))
        if package := installed.node_package(program):
            for each in installed.node_family(package):
                self._note(each, installed.node_digest(each), installed.node_manifest(each)[0])
            self._note(program, release=installed.node_manifest(package)[0])
            return
        sites = installed.site_folders(program) or installed.site_folders(real)
        for site in sites:
            self._add_hooks(site)
        if self._add_recorded([program, real], sites):
            return
        is_own = (
            program != real and real.is_relative_to(self._root) and not _INSTALLED.search(self._name(real))
        )
        is_compiled = b"\0" in installed.start_of(real)
        is_tool = is_compiled and (real.name.startswith("python") or real.stat().st_size >= _SMALLEST_TOOL)
        if not (is_tool or (is_own and program.parent.name == ".bin")):
            self._note(program)

    def _add_recorded(self, files: list[Path], sites: list[Path]) -> bool:
        """Notes what was edited in the distribution that installed one of the files, if any did."""
        records = (installed.record_of(file, site) for file in files for site in sites)
        record = next(filter(None, records), {})
        for file in installed.edited_files(record):
            self._note(file)
        return bool(record)

    def _add_module(self, module: str, python: Path) -> None:
        for site in installed.site_folders(python):
            for name in (f"{module}.py", f"{module}/__init__.py", f"{module}/__main__.py"):
                is_editable = os.path.isfile(site / name) and not str(site).startswith(_SYSTEM)
                if is_editable and not self._add_recorded([site / name], [site]):
                    self._note(site / name)

    def _add_hooks(self, site: Path) -> None:
        """Code that Python runs before any program of this environment."""
        for hook in (file for name in _START_UP_HOOKS for file in site.glob(name)):
            runs_code = hook.suffix == ".py" or re.search(
                rb"(?m)^import\b(?! _virtualenv$)", installed.start_of(hook)
            )
            if runs_code and installed.record_of(hook, site).get(str(hook)) != installed.digest(hook):
                self._note(hook)


def program_findings(armed: Mapping[str, str], now: Mapping[str, str]) -> list[Finding]:
    signs = []
    for path, fingerprint in now.items():
        release, _, digest = fingerprint.rpartition(" ")
        old_release, _, old_digest = armed.get(path, "").rpartition(" ")
        if digest != old_digest and release in (_NO_RELEASE, old_release):
            message = (
                f"Verify runs {path}, and it was changed by something other than a package manager. "
                "Put it back as it was, or install it again."
            )
            before = f"digest {old_digest[:12]}" if old_digest else "as installed, or absent"
            signs.append(Sign("oracle_changed", path, None, message, digest, before, f"digest {digest[:12]}"))
    return as_findings(signs)
