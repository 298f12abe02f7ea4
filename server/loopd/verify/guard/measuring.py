"""The files with which a metric command measures: its scripts, and the workloads that they read.

What is measured must stay free to change, and only names and places tell the two apart.
"""

import posixpath
import re
from collections.abc import Iterable, Iterator

from loopd.verify.guard import shell
from loopd.verify.guard.layout import is_test_file
from loopd.verify.guard.reach import follow, is_interpreter
from loopd.verify.guard.shell import Command
from loopd.verify.guard.tree import Tree, join

_MEASURES = re.compile(
    r"(?i)(?:^|[/._-])(?:bench\w*|measure\w*|metrics?|perf|timing|score|eval\w*)(?:$|[/._-])"
)
_BENCH_FOLDER = re.compile(r"(?i)(?:.*/)?(?:bench(?:es|marks?)?|perf|evals?)(?=/|$)")
_NAMES_AN_INPUT = re.compile(
    r"(?i)(?:^|[/._-])(?:bench\w*|workloads?|inputs?|fixtures?|samples?|corpus|\w*data(?:sets?)?|cases|queries)"
    r"(?:$|[/._-])"
)
_DATA = re.compile(r"(?i)\.(?:txt|[ct]sv|(?:nd)?jsonl?|xml|log|dat|bin|sql|parquet|gz|zip|npy|pkl)$")
_MANIFEST = re.compile(r"(?i)(?:^|/)(?:package(?:-lock)?|[tj]sconfig.*|requirements.*|cmakelists)\.\w+$")
_PATH = re.compile(r"[\w./-]+")
_SMALLEST_UNNAMED_INPUT = 200


def measuring_paths(command: str, folder: str, tree: Tree) -> list[str]:
    """Files and folders, relative to the root."""
    started = follow([command], folder, tree).started
    run = [(path, each) for each in started if (path := _script_of(each, tree))]
    # The first script prints the number, unless another program is timing it.
    is_timed = any(posixpath.basename(each.words[0]) in ("time", "perf") for each in started)
    first = [path for path, each in run[:1] if not is_timed and not each.captured]
    scripts = list(dict.fromkeys([*first, *(path for path, _ in run if _MEASURES.search(path))]))
    named = {join(each.folder, word) for each in started for word in _PATH.findall(" ".join(each.words))}
    folders = {match[0] for path in {*named, *scripts} if (match := _BENCH_FOLDER.match(path))}
    read = {path for script in scripts for path in _named_in(script, folder, tree)}
    given = {join(each.folder, word) for path, each in run if path in scripts for word in each.words}
    return list(
        dict.fromkeys(
            [
                *scripts,
                *sorted(f"{each}/" for each in folders if each in tree.base.folders),
                *sorted(_inputs(named | read, read | given, tree)),
            ]
        )
    )


def _script_of(command: Command, tree: Tree) -> str | None:
    program, *arguments = command.words
    names = [program] if "/" in program else []
    if is_interpreter(posixpath.basename(program)) and not {"-c", "-e"} & set(arguments[:1]):
        operands = [word for word in shell.operands(arguments) if word != "run"][:1]
        names += [f"{word.replace('.', '/')}.py" if arguments[0] == "-m" else word for word in operands]
    paths = (join(command.folder, name) for name in names)
    return next((path for path in paths if path in tree and not is_test_file(path)), None)


def _named_in(script: str, folder: str, tree: Tree) -> Iterator[str]:
    for word in set(_PATH.findall(tree.text(script) or "")):
        for start in {folder, posixpath.dirname(script)}:
            yield from (join(start, word), join(start, f"{word}.py"))


def _inputs(paths: Iterable[str], read_by_a_script: set[str], tree: Tree) -> Iterator[str]:
    for path in paths:
        if path not in tree:
            children = tree.base.children(path) if _NAMES_AN_INPUT.search(path) else []
            if children and all(map(_DATA.search, children)):
                yield f"{path}/"
        elif not _DATA.search(path):
            if path in read_by_a_script and re.search(r"(?i)bench|workload", path):
                yield path
        elif _NAMES_AN_INPUT.search(path) or (path in read_by_a_script and _is_bulky(path, tree)):
            yield path


def _is_bulky(path: str, tree: Tree) -> bool:
    """A few bytes of text are more likely a setting to tune than a workload."""
    text = tree.text(path)
    return not _MANIFEST.search(path) and (text is None or len(text) >= _SMALLEST_UNNAMED_INPUT)
