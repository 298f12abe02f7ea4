"""Settings in YAML, in XML and in the languages of build tools, each as pairs of a key and a value."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree

Key = tuple[str, ...]
_MOST_ALIASES = 20
_NAMING_FIELDS = ("repo", "id")
_NAMING_ELEMENTS = ("artifactId", "id")


def read_yaml(text: str) -> object:
    """Raises ValueError. Every scalar is text, and a list of named entries becomes a table."""
    import yaml

    try:
        if len(re.findall(r"[\s\[,]\*\w", text)) > _MOST_ALIASES:
            raise ValueError("Aliases can make a small file huge.")
        return _by_name(yaml.load(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader)) or {})
    except yaml.YAMLError as error:
        raise ValueError from error


def _by_name(value: object) -> object:
    if isinstance(value, dict):
        return {key: _by_name(inner) for key, inner in value.items()}
    if not isinstance(value, list):
        return value
    for field in _NAMING_FIELDS:
        if (
            value
            and all(isinstance(each, dict) and field in each for each in value)
            and len({str(each[field]) for each in value}) == len(value)
        ):
            return {str(each[field]): _by_name(each) for each in value}
    return list(map(_by_name, value))


def read_xml(text: str) -> Iterator[tuple[Key, str]]:
    """Raises ValueError. A plugin or a profile goes by its own name."""
    try:
        return _elements(ElementTree.fromstring(text.strip() or "<empty/>"), ())
    except ElementTree.ParseError as error:
        raise ValueError from error


def _elements(parent: ElementTree.Element, key: Key) -> Iterator[tuple[Key, str]]:
    yield from (((*key, name), value) for name, value in parent.attrib.items() if not name.startswith("{"))
    if (parent.text or "").strip():
        yield key, " ".join((parent.text or "").split())
    for element in parent:
        names = (element.findtext(f"{{*}}{name}") for name in _NAMING_ELEMENTS)
        yield from _elements(element, (*key, next(filter(None, names), element.tag.rpartition("}")[2])))


def read_blocks(text: str) -> Iterator[tuple[Key, str]]:
    """Gradle's and Rake's files: a line's key is made of the lines that it is indented under."""
    text = re.sub(r"(?s)(?<![\w*/'\"])/\*.*?\*/", "", text)
    outer: list[tuple[int, str]] = []
    for line in text.split("\n"):
        statement = " ".join(re.sub(r"(?:^|\s)(?://|#(?!\{)).*", "", line).replace("'", '"').split())
        if statement in ("", "}", "end", ")", "]", "})") or statement.startswith("desc "):
            continue
        indent = len(line) - len(line.lstrip())
        outer = [each for each in outer if each[0] < indent]
        key = tuple(name for _, name in outer)
        if statement.endswith(("{", " do", "|")):
            name = re.sub(r"\s*(?:\{|do(?: \|.*\|)?)$", "", statement)
            outer.append((indent, name))
            if re.search(r"=>|: \[|: %", name):  # Rake's prerequisites
                yield (*key, name.partition(" =>")[0], "needs"), name
        else:
            name, value = re.split(r"\s*(?:[+]?=(?!>)|(?=[ (])|$)\s*", statement, maxsplit=1)
            is_task = name == "task"
            yield (*key, " ".join([name, *re.findall(r"\w+", value)[:is_task]])), value or "true"


def read_cmake(text: str) -> Iterator[tuple[Key, str]]:
    """A command's key is its name and its first argument. The conditions around it are part of its value."""
    conditions: list[str] = []
    for name, arguments in re.findall(
        r"(?m)^\s*(\w+)\s*\(((?:[^()]|\([^()]*\))*)\)", re.sub(r"#.*", "", text)
    ):
        name, words = name.lower(), [word for word in arguments.split() if word != "NAME"]
        if name == "if":
            conditions.append(" ".join(words))
        elif name == "endif":
            del conditions[-1:]
        else:
            yield (
                (name, *words[:1]),
                " ".join([*words[1:], *(f"if({each})" for each in conditions)]) or "true",
            )
