"""Everything that the verify command runs, followed through scripts, recipes and runners."""

import posixpath
import re
from collections.abc import Iterable

from loopd.verify.guard import runners, shell
from loopd.verify.guard.layout import is_oracle_script, is_test_file
from loopd.verify.guard.settings import located_words
from loopd.verify.guard.shell import Command
from loopd.verify.guard.source import JAVASCRIPT, PYTHON, SHELL, Language, Source, language_of
from loopd.verify.guard.tools import BY_PROGRAM, LOOPD
from loopd.verify.guard.trail import Part, Trail, Use
from loopd.verify.guard.tree import Tree, join

_WRAPPERS = re.compile(
    r"(?:env|exec|command|time|timeout|nice|nohup|xargs|xvfb-run|cross-env|dotenv|npx|bunx|uvx|c8|nyc"
    r"|(?:uv|poetry|pipenv|pipx|pdm|hatch|rye|pixi|conda|coverage) run"
    r"|(?:npm|pnpm|yarn|mise) (?:exec|dlx))(?= )"
)
_INTERPRETERS = re.compile(r"(?:python|pypy)[\d.]*|node|tsx|ts-node|bun|deno|ruby|perl|go|coverage")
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
            _follow_command(trail, command)
    return trail


def _program(word: str) -> str:
    return re.sub(r"@[\w.^~]+$", "", posixpath.basename(word))


def _follow_command(trail: Trail, command: Command) -> None:
    first, *arguments = command.words
    program = _program(first)
    spelled = " ".join([program, *arguments[:1]])
    for name in {program, spelled} & BY_PROGRAM.keys():
        trail.uses.append(Use(BY_PROGRAM[name], command.folder, tuple(arguments)))
    if program == "pytest" and any(word.startswith("--cov") for word in arguments):
        trail.uses.append(Use(BY_PROGRAM["coverage"], command.folder, ()))
    if "/" in first:
        _follow_script(trail, first, command)
    if runner := runners.BY_PROGRAM.get(program):
        runner(trail, command._replace(words=[program, *arguments]))
    if wrapper := _WRAPPERS.match(f"{spelled} "):
        _unwrap(trail, command._replace(words=command.words[len(wrapper[0].split()) :]))
    elif (program in _SHELLS and "-n" not in arguments[:1]) or first in ("source", "."):
        if any(re.fullmatch(r"-\w*c", word) for word in arguments[:3]):
            trail.run(" ".join(shell.operands(arguments, ("-o", "-eo", "-euo"))[:1]), command.folder)
        for name in shell.operands(arguments, ("-o", "-eo", "-euo"))[:1]:
            _follow_script(trail, name, command, SHELL, sourced=program not in _SHELLS)
    elif program == "nox":
        name = next(iter(shell.option_values(arguments, ("-f", "--noxfile"))), "noxfile.py")
        _follow_script(trail, name, command, sourced=True)
    elif _INTERPRETERS.fullmatch(program) or re.fullmatch(r"(?i)\$\W?\w*py\w*\W?", first):
        _follow_interpreter(trail, command._replace(words=arguments))


def _unwrap(trail: Trail, command: Command) -> None:
    """Wrappers have too many options to list, so the command starts at the first word that isn't one."""
    words = command.words
    for index, word in enumerate(words):
        if word == "-m" or word.endswith(".py"):
            trail.pending.append(command._replace(words=["python", *words[index:]]))
            return
        if not re.match(r"-|\d|\w+=", word):
            trail.pending.append(command._replace(words=words[index:]))
            if index == 0 or not words[index - 1].startswith("-") or words[index - 1] == "--":
                return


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
    if not sourced and not is_oracle_script(path, language is SHELL and text is not None, command.captured):
        return
    words = located_words(path, text) if text is not None else [(trail.tree.blob(path) or "", 1)]
    trail.parts["script", path] = Part(path, "the script", tuple(words))
    own_folder = posixpath.dirname(path)
    trail.script_folders.add(own_folder)
    if language is SHELL:
        trail.pending += shell.commands(text or "", command.folder, own_folder)
    elif language:
        source = Source(text or "", language)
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
