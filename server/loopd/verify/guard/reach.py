"""Everything that the verify command runs, followed through scripts, recipes and runners."""

import posixpath
import re
from collections.abc import Iterable, Iterator

from loopd.verify.guard import runners, shell
from loopd.verify.guard.languages import JAVASCRIPT, PYTHON, SHELL, Language, language_of
from loopd.verify.guard.layout import is_oracle_script, is_test_file
from loopd.verify.guard.settings import located_words
from loopd.verify.guard.shell import Command
from loopd.verify.guard.source import Source
from loopd.verify.guard.tools import BY_PROGRAM, LOOPD
from loopd.verify.guard.trail import Part, Trail, Use
from loopd.verify.guard.tree import Tree, join

_WRAPPERS = {
    *("env", "exec", "command", "time", "timeout", "nice", "nohup", "xargs", "xvfb-run"),
    *("cross-env", "dotenv", "npx", "bunx", "uvx", "c8", "nyc"),
}
_WRAPPING_SUBCOMMANDS = {
    **dict.fromkeys(("uv", "poetry", "pipenv", "pipx", "pdm", "hatch", "rye", "pixi"), ("run",)),
    "bundle": ("exec",),
    **dict.fromkeys(("conda", "coverage"), ("run",)),
    **dict.fromkeys(("npm", "pnpm", "yarn", "mise", "bun"), ("exec", "dlx", "x")),
}
_INTERPRETERS = re.compile(r"(?:python|pypy)[\d.]*|node|tsx|ts-node|bun|deno|ruby|perl|php|go|coverage")
_SHELLS = {"sh", "bash", "zsh", "dash", "ksh"}
_PRELOADS = ("-r", "--require", "--import", "--loader", "-W", "-X")
_STARTS_PROCESS = re.compile(
    r"\b(?:run|call|check_call|check_output|Popen|system|exec\w*|spawn\w*|Command)\s*\(|\[(?=\s*(?:\"|sys\.))"
)
_MOST_COMMANDS = 3000


def follow(commands: Iterable[str], folder: str, tree: Tree) -> Trail:
    trail = Trail(tree)
    trail.uses.append(Use(LOOPD, folder, ()))
    for text in commands:
        trail.run(text, folder)
    seen: set[object] = set()
    while trail.pending and len(seen) < _MOST_COMMANDS:
        command = trail.pending.popleft()
        identity = (tuple(command.words), command.folder, command.captured)
        if command.words and identity not in seen:
            seen.add(identity)
            trail.started.append(command)
            _follow_command(trail, command)
    return trail


def is_interpreter(program: str) -> bool:
    return program in _SHELLS or bool(_INTERPRETERS.fullmatch(program))


def _program(word: str) -> str:
    return re.sub(r"@[\w.^~]+$", "", posixpath.basename(word))


def _follow_command(trail: Trail, command: Command) -> None:
    first, *arguments = command.words
    program = _program(first)
    if program == "cargo":
        arguments = [word for word in arguments if not word.startswith("+")]  # a toolchain
    spelled = " ".join([program, *shell.operands(arguments)[:1]])
    for name in sorted({program, spelled} & BY_PROGRAM.keys()):
        trail.uses.append(Use(BY_PROGRAM[name], command.folder, tuple(arguments)))
    if program == "pytest" and any(word.startswith("--cov") for word in arguments):
        trail.uses.append(Use(BY_PROGRAM["coverage"], command.folder, ()))
    if "/" in first and program not in ("gradlew", "mvnw"):
        _follow_script(trail, first, command)
    if runner := runners.BY_PROGRAM.get(program):
        runner(trail, command._replace(words=[program, *arguments]))
    if (wrapped := _wrapped(program, arguments)) is not None:
        _unwrap(trail, command._replace(words=wrapped))
    elif first in ("source", "."):
        for name in arguments[:1]:
            _follow_script(trail, name, command, SHELL, sourced=True)
    elif program in _SHELLS:
        _follow_shell(trail, command._replace(words=arguments))
    elif program == "nox":
        name = next(iter(shell.option_values(arguments, ("-f", "--noxfile"))), "noxfile.py")
        _follow_script(trail, name, command, sourced=True)
    elif _INTERPRETERS.fullmatch(program) or re.fullmatch(r"(?i)\$\W?\w*py\w*\W?", first):
        _follow_interpreter(trail, command._replace(words=arguments))


def _wrapped(program: str, arguments: list[str]) -> list[str] | None:
    """A wrapper's options and the command that it runs; None for any other program."""
    if program in _WRAPPERS:
        return arguments
    if program == "uv" and arguments[:1] == ["tool"]:
        arguments = arguments[1:]
    for index in _possible_starts(arguments):
        if arguments[index] in _WRAPPING_SUBCOMMANDS.get(program, ()):
            return arguments[:index] + arguments[index + 1 :]
    return None


def _possible_starts(words: list[str]) -> Iterator[int]:
    """Wrappers have too many options to list, so a word after one may be its value or the command."""
    for index, word in enumerate(words):
        if word == "-m" or not re.match(r"-|\d|\w+=", word):
            yield index
            if index == 0 or not words[index - 1].startswith("-") or words[index - 1] == "--":
                return


def _unwrap(trail: Trail, command: Command) -> None:
    for index in _possible_starts(command.words):
        options, words = command.words[:index], command.words[index:]
        folder = join(command.folder, "/".join(shell.option_values(options, ("--directory", "--dir", "-C"))))
        is_python = words[0] == "-m" or words[0].endswith(".py")
        trail.pending.append(Command(["python", *words] if is_python else words, folder, command.captured))
        if is_python:
            return


def _follow_shell(trail: Trail, command: Command) -> None:
    words = command.words
    take_a_name = tuple(word for word in words if re.fullmatch(r"-[a-z]*o", word))  # -euo pipefail
    operand = next(iter(shell.operands(words, take_a_name)), None)
    if operand is None or words[0] == "-n":
        return
    if any(re.fullmatch(r"-[a-z]*c[a-z]*", word) for word in words[: words.index(operand)]):
        trail.run(operand, command.folder)
    else:
        _follow_script(trail, operand, command, SHELL)


def _follow_interpreter(trail: Trail, command: Command) -> None:
    words = command.words
    script = next((word for word in shell.operands(words, _PRELOADS) if word != "run"), None)
    if script is None or {"-c", "-e", "--test"} & set(words[: words.index(script)]):
        return
    position = words.index(script)
    if "-m" in words[:position]:
        trail.pending.append(command._replace(words=words[position:]))
        script = script.replace(".", "/") + ".py"
    elif package := re.search(r"node_modules/(?:\.bin/)?([\w-]+)", script):
        trail.pending.append(command._replace(words=[package[1], *words[position + 1 :]]))
    elif "vendor/bin/" in script:
        trail.pending.append(command._replace(words=words[position:]))
    elif _program(script) == "manage.py":
        trail.pending.append(command._replace(words=["manage.py", *words[position + 1 :]]))
    _follow_script(trail, script, command)


def _follow_script(
    trail: Trail, name: str, command: Command, language: Language | None = None, sourced: bool = False
) -> None:
    # A folder held in an unknown variable is most often the root or the script's own.
    tail = re.sub(r"^\$[^/]*/", "", name)
    folders = [command.folder] if tail == name else [command.folder, *sorted(trail.script_folders), ""]
    path = next((each for folder in folders if (each := join(folder, tail)) in trail.tree), None)
    if path is None or ("script", path) in trail.parts:
        return
    if is_test_file(path):
        trail.test_scripts.add(path)
        return
    text = trail.tree.text(path)
    language = language or language_of(path) or _by_shebang(text or "")
    is_shell = language is SHELL and text is not None
    if not sourced and not is_oracle_script(path, command.folder, is_shell, command.captured):
        return
    words = located_words(path, text) if text is not None else [(trail.tree.blob(path) or "", 1)]
    trail.parts["script", path] = Part(path, "the script", tuple(words))
    own_folder = posixpath.dirname(path)
    trail.script_folders.add(own_folder)
    if language is SHELL:
        trail.run(text or "", command.folder, own_folder)
    elif language:
        source = Source(text or "", language, path)
        _follow_processes(trail, source, command.folder)
        for imported in local_imports(source, own_folder):
            _follow_script(trail, f"/{imported}", command._replace(captured=True))


def _by_shebang(text: str) -> Language | None:
    if not text.startswith("#!"):
        return SHELL
    first = text.partition("\n")[0]
    known = (("python", PYTHON), ("node", JAVASCRIPT), ("sh", SHELL))
    return next((language for word, language in known if word in first), None)


def _follow_processes(trail: Trail, source: Source, folder: str) -> None:
    for match in _STARTS_PROCESS.finditer(source.code):
        opening = match.end() - 1
        tokens = source.tokens(opening, min(source.closing(opening), opening + 500))
        words = [token[1:] for token in tokens if token[0] == '"']
        trail.run(" ".join(["python", *words] if "executable" in tokens else words), folder)


def local_imports(source: Source, folder: str) -> list[str]:
    """Paths that the file's imports might mean, near the file itself."""
    if source.language is PYTHON:
        names = re.findall(r"(?m)^\s*(?:from|import)\s+\.?([\w.]+)", source.code)
        return [join(folder, name.replace(".", "/") + ".py") for name in names]
    names = re.findall(r"""(?:from|import|require)\s*\(?\s*["'](\.\.?/[^"'\n]+)""", source.text)
    return [join(folder, name + suffix) for name in names for suffix in ("", ".js", ".ts", ".mjs", ".cjs")]
