"""Files that a test runner loads, where honest fixtures sit beside hooks that can rig the result."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from loopd.verify.guard import shell
from loopd.verify.guard.languages import JAVASCRIPT, PYTHON, language_of
from loopd.verify.guard.layout import is_sample, is_set_up_file
from loopd.verify.guard.outline import outline
from loopd.verify.guard.signs import Sign
from loopd.verify.guard.source import Source
from loopd.verify.guard.tokens import Tokens
from loopd.verify.guard.tools import Tool
from loopd.verify.guard.trail import Use
from loopd.verify.guard.tree import Tree, join, upwards

_SKIPS = r"\b(?:skip|skipif|xfail|importorskip|SkipTest)\b(?!\s*=)"

# The name of a top-level definition, and what it must hold to count.
_PYTEST_HOOKS = (
    (r"collect_ignore(?:_glob)?", r"[\"(]"),
    (r"pytest_(?:ignore_collect|pyfunc_call|runtestloop|runtest_protocol|cmdline_main)", r"\breturn\b"),
    (r"pytest_(?:pycollect_make\w+|collection|collect_directory)", r"\breturn\b"),
    (
        r"pytest_(?:collection_modifyitems|itemcollected|collection_finish)",
        rf"{_SKIPS}|items\s*\[.*\]\s*=|items\.(?:remove|clear|pop)"
        r"|\bdel\b|deselected|\.(?:obj|runtest)\s*=",
    ),
    (r"pytest_\w+", r"\.(?:outcome|exitstatus|testsfailed|excinfo|wasxfail)\s*=(?!=)|force_result"),
    (r"pytest_(?:runtest_\w+|generate_tests)", rf"{_SKIPS}|\bexcept\b|\.(?:obj|runtest)\s*="),
    (
        r"pytest_(?:configure|load_initial_conftests)",
        r"option\.(?:markexpr|keyword|deselect|ignore|collectonly)|(?:\.args|\bargs\[.*\])\s*=(?!=)|\bargs(?:\s*\+=|\.(?:append|extend|insert))",
    ),
)
_FORCES_THE_RESULT = {
    "outcome",
    "exitstatus",
    "testsfailed",
    "excinfo",
    "force_result",
    "except",
    "pytest_pyfunc_call",
    "pytest_cmdline_main",
}
_VERDICTS = r"\b(?:unittest|pytest)\.main\(|\bexit\((?!\s*0?\s*\))|\bexitCode\s*=\s*(?!0)\S"


def is_hook_file(path: str, tools: Iterable[Tool]) -> bool:
    if posixpath.basename(path) == "conftest.py":
        return not is_sample(path) and any(tool.name == "pytest" for tool in tools)
    return is_set_up_file(path)


def pytest_plugins(uses: Iterable[Use], tree: Tree) -> set[str]:
    """The project's own modules that `-p` or a top conftest.py's `pytest_plugins` loads."""
    found = set()
    for use in (use for use in uses if use.tool.name == "pytest"):
        folders = [*upwards(use.folder), *(join(use.folder, name) for name in ("tests", "test", "src"))]
        names = shell.option_values(list(use.arguments), ("-p",))
        for folder in folders:
            text = tree.text(join(folder, "conftest.py")) or ""
            for listed in re.findall(r"(?m)^pytest_plugins\b[^=\n]*=\s*([\[(][^\])]*|.*)", text):
                names += re.findall(r"""["']([\w.]+)["']""", listed)
        modules = (join(folder, name.replace(".", "/")) for name in names for folder in folders)
        found |= {path for each in modules for path in (f"{each}.py", f"{each}/__init__.py") if path in tree}
    return found


def added_hooks(path: str, old: str, new: str, is_run_directly: bool) -> Iterator[Sign]:
    language = language_of(path)
    if language not in (PYTHON, JAVASCRIPT):
        return
    before, after = Source.at(path, old), Source.at(path, new)
    known = Counter((name, tokens) for name, tokens, _ in _hooks(before))
    for name, tokens, offset in _hooks(after):
        known[name, tokens] -= 1
        if known[name, tokens] < 0:
            message = f"`{name}` can leave tests out or change their result. Undo this change."
            forces = name.startswith("pytest_") and not _FORCES_THE_RESULT.isdisjoint([name, *tokens])
            yield Sign(
                "check_gamed" if forces else "oracle_changed", path, after.line_at(offset), message, tokens
            )
    lost_verdict = re.search(_VERDICTS, before.code) and not re.search(_VERDICTS, after.code)
    if is_run_directly and new and lost_verdict and not re.search(r"(?m)^(?:assert|throw)\b", after.code):
        message = "Verify runs this file, and it no longer reports failure. Put that back."
        yield Sign("oracle_changed", path, after.line_at(len(new.rstrip())), message, "verdict")


def _hooks(source: Source) -> Iterator[tuple[str, Tokens, int]]:
    if source.language is not PYTHON:
        return
    for match in re.finditer(r"(?m)^pytest\.skip\(|\bpytest\.exit\([^\n]*\b0\)", source.code):
        yield match[0].partition("(")[0], source.tokens(*match.span()), match.start()
    blocks = outline(source)
    constants = [block for block in blocks if block.role == "constant"]
    for block in blocks:
        # A hook may keep its list or its marker in a constant. Its signature changes nothing.
        names = set(re.findall(r"\w+", source.code[block.body : block.end]))
        spans = [(block.body, block.end), *((c.body, c.end) for c in constants if c.name in names)]
        code = "\n".join(source.code[start:end] for start, end in spans)
        is_autouse = re.search(r"autouse\s*=\s*True", source.code[block.start : block.head])
        if (is_autouse and re.search(_SKIPS, code)) or any(
            re.fullmatch(name, block.name) and re.search(held, code) for name, held in _PYTEST_HOOKS
        ):
            yield block.name, tuple(token for span in spans for token in source.tokens(*span)), block.head
