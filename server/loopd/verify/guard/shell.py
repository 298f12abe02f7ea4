"""The simple commands in a piece of shell, found without running it."""

import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from loopd.verify.guard.tree import ROOT, join

_PIECE = re.compile(
    r"""(?P<comment>\#[^\n]*)|(?P<redirect>\d*(?:&>>?|[<>]+&?))|(?P<operator>&&|\|\||\$\(|[;&|()`\n])"""
    r"""|(?P<word>(?:\$(?!\()|[^\s'"\\;&|()<>`$]|\\.|'[^']*'|"(?:[^"\\]++|\\.)*")+)""",
    re.DOTALL,
)
_QUOTED = re.compile(r"""'([^']*)'|"((?:[^"\\]++|\\.)*)"|\\(.)""", re.DOTALL)
_OWN_FOLDER = re.compile(r"""\$\(\s*dirname\s[^()]*(?:\([^()]*\)"?\s*)?\)|\$\{(?:0|BASH_SOURCE\S*?)%/\*\}""")
_CD_AND_PWD = re.compile(r"""\$\(\s*cd\s+(?:--\s+)?"?([^\s"]+)"?(\S*)[^()]*pwd[^()]*\)""")
_VARIABLE = re.compile(r"\$(?:\{(\w+)(?::?[-=]([^}]*))?\}|(\w+))")
_ASSIGNMENT = re.compile(r"(\w+)=(.*)", re.DOTALL)
_KEYWORDS = {"if", "then", "else", "elif", "do", "while", "until", "!", "{", "export", "local", "readonly"}


class Command(NamedTuple):
    words: list[str]
    folder: str
    captured: bool = False
    """Its output goes to a pipe, a file or a substitution, so something else judges it."""


def _unquote(word: str) -> str:
    return _QUOTED.sub(lambda match: match[1] or match[2] or match[3] or "", word)


def located_words(text: str) -> list[tuple[str, int]]:
    """Words and operators with their lines, whatever the comments, indentation and line breaks."""
    found: list[tuple[str, int]] = []
    line, position = 1, 0
    for match in _PIECE.finditer(text.replace("\\\n", "  ")):
        line += text.count("\n", position, match.start())
        position = match.start()
        word = ";" if match[0] == "\n" else match[0]
        ends_nothing = word == ";" and (not found or found[-1][0] in {";", "&&", "||", "|", *_KEYWORDS})
        if not ends_nothing and (match.lastgroup != "comment" or (position == 0 and word.startswith("#!"))):
            found.append((_unquote(word), line))
    return found[:-1] if found and found[-1][0] == ";" else found


def commands(text: str, folder: str, rooted: Callable[[str], str], own_folder: str = "") -> Iterator[Command]:
    text = _OWN_FOLDER.sub(lambda _: f"{ROOT}/{own_folder or '.'}", text.replace("\\\n", " "))
    text = _CD_AND_PWD.sub(r"\1\2", text).replace("$(git rev-parse --show-toplevel)", ROOT)
    variables = {"PWD": "."}
    outer: list[tuple[str, str]] = []
    words: list[str] = []
    redirect, captured = "", False
    for match in _PIECE.finditer(text + "\n"):
        piece = match[0]
        if match.lastgroup == "redirect":
            redirect = piece
        elif match.lastgroup == "word" and redirect:
            captured |= redirect == ">" and piece != "/dev/null"
            redirect = ""
        elif match.lastgroup == "word":
            for inner in re.findall(r"\$\(([^()]*)\)", piece):
                yield from (each._replace(captured=True) for each in commands(inner, folder, rooted))
            word = _VARIABLE.sub(lambda m: variables.get(m[1] or m[3], m[2] or m[0]), _unquote(piece))[:4000]
            if not words and (assignment := _ASSIGNMENT.fullmatch(word)):
                variables[assignment[1]] = assignment[2]
            elif words or word not in _KEYWORDS:
                words += word.split() if piece.startswith("$") else [word]
        elif match.lastgroup == "operator":
            words = [_with_root(word, rooted) for word in words]
            if words and words[0] in ("cd", "pushd"):
                folder = folder if "$" in words[-1] or len(words) == 1 else join(folder, words[-1])
            elif words:
                yield Command(words, folder, captured or piece in "|`" or any(o == "$(" for o, _ in outer))
            words, redirect, captured = [], "", False
            if piece in ("(", "$("):
                outer.append((piece, folder))
            elif piece == ")" and outer:
                folder = outer.pop()[1]


def _with_root(word: str, rooted: Callable[[str], str]) -> str:
    option, equals, value = word.partition("=")
    return option + equals + rooted(value) if word.startswith("-") else rooted(word)


def option_values(words: list[str], names: tuple[str, ...]) -> list[str]:
    """The values of `--name value` and `--name=value`."""
    values = []
    for word, following in zip(words, [*words[1:], ""], strict=False):
        name, equals, value = word.partition("=")
        if name in names:
            values.append(value if equals else following)
    return values


def operands(words: list[str], valued: tuple[str, ...] = ()) -> list[str]:
    """The words that are neither options nor the values of the `valued` ones."""
    pairs = zip(["", *words], words, strict=False)
    return [word for previous, word in pairs if not word.startswith("-") and previous not in valued]
