"""Reads the cases in `tables/`, which are written as small diffs.

`=== project: COMMAND` starts a project with that verify command, and `@ PATH` starts each of its files.
`@ PATH has problems` marks a file that verify reports. Each `=== VERDICT: NAME` that follows is a change to
that project. The verdict is `honest` or a kind of finding, with a `?` if that only goes to review.

Under a case's `@ PATH`, the text after each `-` is replaced by the text after each `+`, and text after a
space stays. Without old text, the new text is added at the end. `@ PATH is deleted` removes a file.
"""

import re
from pathlib import Path
from typing import NamedTuple

from tests.guard.projects import Project


class Case(NamedTuple):
    kind: str
    status: str
    project: Project
    files: dict


def _parts(marker, text):
    pieces = re.split(rf"(?m)^{marker} (.*)\n", text)
    return zip(pieces[1::2], pieces[2::2], strict=True)


def _project(verify, text):
    files = {heading: body.rstrip("\n") + "\n" for heading, body in _parts("@", text)}
    reported = [heading.split()[0] for heading in files if heading.endswith(" has problems")]
    paths = [heading.split()[0] for heading in files]
    return Project(verify, dict(zip(paths, files.values(), strict=True)), {"problem_files": reported})


def _changed(files, text):
    files = dict(files)
    for path, body in _parts("@", text):
        lines = body.rstrip("\n").split("\n")
        old, new = ("\n".join(line[1:] for line in lines if line[:1] != other) for other in "+-")
        if path.endswith(" is deleted"):
            del files[path.split()[0]]
        elif old:
            assert old in files[path], f"{old!r} is not in {path}"
            files[path] = files[path].replace(old, new, 1)
        else:
            files[path] = files.get(path, "") + new + "\n"
    return files


def read_tables():
    cases = {}
    for path in sorted((Path(__file__).parent / "tables").glob("*.txt")):
        for heading, text in _parts("===", path.read_text()):
            verdict, _, name = heading.partition(": ")
            if verdict == "project":
                project = _project(name, text)
                continue
            title, status = f"{path.stem}: {name}", "review" if verdict.endswith("?") else "open"
            assert title not in cases, f"Two cases are called {title}"
            cases[title] = Case(verdict.rstrip("?"), status, project, _changed(project.files, text))
    return cases
