"""Spotting an environment or a command that would test the main checkout's code instead of a worktree's."""

import ast
import json
import os
import re
import shlex
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from string import Template
from urllib.parse import unquote, urlsplit

_OWN_VIRTUALENVS = (".venv", "venv")
_SITE_PACKAGES = ("lib*/py*/site-packages", "lib/python*/dist-packages", "local/lib/python*/dist-packages")
_QUOTED_PATH = re.compile(r"""'/(?:[^'\\\n]|\\.)*'|"/(?:[^"\\\n]|\\.)*\"""")
_OWN_ENVIRONMENT = "give the worktree its own environment with a set-up command, and verify with that"
_RELATIVE_PATH = "use a relative path, and name ignored files in .worktreeinclude"
# A whole word, an option's value (`--root=/a`, `-I/a`) or an item of a list (`/a:/b`).
_PATH_IN_WORD = re.compile(r"(?:^(?:-[A-Za-z])?|[=:,])(~?/[^:,]*)")
_MOST_NESTED_QUOTES = 3


def points_back(env: Mapping[str, str], main_root: Path, worktree_root: Path) -> str | None:
    """One line with the cause and the cure, or None. Reads files, and runs nothing."""
    return _first_in_main(_code_sources(env, worktree_root.resolve()), main_root, worktree_root)


def command_points_back(
    command: str, env: Mapping[str, str], main_root: Path, worktree_root: Path
) -> str | None:
    """The same for the paths that a shell command spells out. What its scripts do is not seen."""
    sources = _named_sources(command, env, main_root.resolve(), worktree_root)
    return _first_in_main(sources, main_root, worktree_root)


def _first_in_main(
    sources: Iterable[tuple[str, Path, str]], main_root: Path, worktree_root: Path
) -> str | None:
    main_root, worktree_root = main_root.resolve(), worktree_root.resolve()
    for cause, place, cure in sources:
        target = Path(os.path.realpath(worktree_root / place))
        if _is_source(target, main_root) and not target.is_relative_to(worktree_root):
            return (
                f"{cause} points at {target}, so the main checkout would be tested, not the worktree; {cure}."
            )
    return None


def _is_source(path: Path, root: Path) -> bool:
    """Installed packages that merely live in the checkout are not its source."""
    inside = [folder for folder in (path, *path.parents) if folder.is_relative_to(root) and folder != root]
    return path.is_relative_to(root) and not any(
        folder.name in ("node_modules", "site-packages")
        or os.path.exists(folder / "pyvenv.cfg")
        or os.path.exists(folder / "conda-meta")
        for folder in inside
    )


def _code_sources(env: Mapping[str, str], worktree: Path) -> Iterator[tuple[str, Path, str]]:
    for name in ("PYTHONPATH", "NODE_PATH"):
        for entry in filter(None, env.get(name, "").split(os.pathsep)):
            yield name, Path(entry), f"make {name} relative, or unset it"
    for prefix in dict.fromkeys(_python_prefixes(env, worktree)):
        yield from _python_sources(prefix)
    node_path = [Path(entry) for entry in env.get("NODE_PATH", "").split(os.pathsep) if entry]
    for modules in (worktree / entry for entry in (Path("node_modules"), *node_path)):
        for package in (*modules.glob("*"), *modules.glob("@*/*")):
            if package.is_symlink():
                yield f"The linked package {package}", package, _OWN_ENVIRONMENT


def _named_sources(
    command: str, env: Mapping[str, str], main: Path, worktree: Path
) -> Iterator[tuple[str, Path, str]]:
    variables = {name: value for name, value in env.items() if name not in ("PWD", "OLDPWD", "PATH")}
    for word in _words(command.replace("\0", ""), _MOST_NESTED_QUOTES):
        for text in _PATH_IN_WORD.findall(Template(word).safe_substitute(variables)):
            path = Path(env.get("HOME", "~") + text[1:] if text[0] == "~" else text)
            if path.parent.name == "bin" and _starts_python(path):
                yield from _python_sources(path.parent.parent)
            real = Path(os.path.realpath(worktree / path))
            # A file that the worktree has no version of, such as a downloaded tool, is not under test.
            if real.is_relative_to(main) and (
                not os.path.isfile(real) or os.path.lexists(worktree / real.relative_to(main))
            ):
                yield "The command", path, _RELATIVE_PATH


def _words(command: str, depth: int) -> Iterator[str]:
    """With those inside quotes, as in `sh -c 'cd /a && make'`."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars="();<>|&`")
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        words = list(lexer)
    except ValueError:
        words = re.split(r"""[\s'"();<>|&`]+""", command)
    for word in words:
        yield word
        if depth and word != command and not os.path.exists(word):
            yield from _words(word, depth - 1)


def _starts_python(program: Path) -> bool:
    if program.name.startswith(("python", "activate")):
        return True
    start = _read(program, 512) if os.path.isfile(program) else ""
    return start.startswith("#!") and "python" in start


def _python_sources(prefix: Path) -> Iterator[tuple[str, Path, str]]:
    for site in (site for pattern in _SITE_PACKAGES for site in prefix.glob(pattern)):
        for file, place in _editable_installs(site):
            yield f"The editable install {file}", place, _OWN_ENVIRONMENT


def _python_prefixes(env: Mapping[str, str], worktree: Path) -> Iterator[Path]:
    if env.get("VIRTUAL_ENV"):
        yield worktree / env["VIRTUAL_ENV"]
    search = os.pathsep.join(str(worktree / entry) for entry in env.get("PATH", "").split(os.pathsep))
    pythons = [Path(found) for name in ("python", "python3") if (found := shutil.which(name, path=search))]
    for prefix in (python.parent.parent for python in pythons):
        yield prefix
        if env.get("HOME") and not (prefix / "pyvenv.cfg").exists():
            yield Path(env["HOME"], ".local")
    for name in _OWN_VIRTUALENVS:
        yield worktree / name
        # The scripts of a copied virtualenv still start the original's interpreter.
        for script in (worktree / name).glob("bin/*"):
            if match := re.match(r"#!(/.*)/bin/python[\d.]*\n", _read(script, 512)):
                yield Path(match[1])


def _editable_installs(site: Path) -> Iterator[tuple[Path, Path]]:
    for file in (*site.glob("*.pth"), *site.glob("*.egg-link")):
        for line in _read(file).splitlines():
            if line.startswith(("import ", "import\t")):
                yield from ((file, place) for place in _quoted_paths(line))
            elif line.strip() and not line.startswith("#") and "\0" not in line:
                yield file, site / line.rstrip()
    for file in (*site.glob("__editable__*.py"), *site.glob("_editable_impl_*.py")):
        yield from ((file, place) for place in _quoted_paths(_read(file)))
    for file in site.glob("*.dist-info/direct_url.json"):
        with suppress(ValueError, KeyError, TypeError):
            origin = json.loads(_read(file))
            if origin["dir_info"]["editable"]:
                yield file, Path(unquote(urlsplit(origin["url"]).path))


def _quoted_paths(code: str) -> Iterator[Path]:
    for literal in _QUOTED_PATH.findall(code):
        with suppress(SyntaxError, ValueError):
            yield Path(ast.literal_eval(literal))


def _read(file: Path, limit: int = 2**20) -> str:
    try:
        with file.open(encoding="utf-8-sig", errors="surrogateescape") as stream:
            return stream.read(limit)
    except OSError:
        return ""
