"""A goal's artifact folder and progress file."""

import contextlib
import itertools
import os
import stat
from datetime import datetime
from pathlib import Path

from loopd.domain.errors import Refusal, folder_is_gone
from loopd.domain.goals.model import Contract, Progress
from loopd.domain.text import one_line
from loopd.engine.workdirs.listing import files_in


def artifact_dir(root: Path, goal_id: str) -> Path:
    return root / ".loopd" / "goals" / goal_id


def prepare(folder: Path) -> None:
    """Also mends what a `git clean` took, but never brings back a checkout that was deleted."""
    if not (root := folder.parents[2]).is_dir():
        raise folder_is_gone(root)
    folder.mkdir(parents=True, exist_ok=True)
    if not (marker := folder.parent / ".gitignore").exists():
        marker.write_text("*\n")


def remove_if_empty(folder: Path) -> None:
    """With the folders above it, if no other goal has used them."""
    with contextlib.suppress(OSError):
        folder.rmdir()
        if [path.name for path in folder.parent.iterdir()] == [".gitignore"]:
            (folder.parent / ".gitignore").unlink()
            folder.parent.rmdir()
            folder.parents[1].rmdir()


def can_be_file(path: Path) -> bool:
    """It is no folder, and no file stands where it needs one."""
    try:
        return not stat.S_ISDIR(path.stat().st_mode)
    except OSError as error:
        return isinstance(error, FileNotFoundError)


def write_artifact(contract: Contract, name: str, content: str, *, append: bool) -> Path:
    folder = Path(contract.artifact_dir)
    prepare(folder)
    path = (folder / name).resolve()
    if folder.resolve() not in path.parents or not can_be_file(path):
        message = f"`{one_line(name)}` is not a file in the artifact folder. Give a name such as report.md."
        raise Refusal("invalid_path", message)
    _write(contract, path, content, append=append)
    return path


def record_progress(contract: Contract, report: Progress) -> None:
    prepare(Path(contract.artifact_dir))
    parts = [
        f"## {datetime.fromtimestamp(report.at):%Y-%m-%d %H:%M}",
        report.summary,
        report.evidence and f"Evidence: {report.evidence}",
        report.next and f"Next: {report.next}",
    ]
    _write(
        contract, Path(contract.progress_file), "".join(f"{part}\n\n" for part in parts if part), append=True
    )


def list_artifacts(folder: Path, most: int) -> list[tuple[str, int]]:
    files = itertools.islice(files_in(folder), most)
    return [(_printable(path.relative_to(folder)), status.st_size) for path, status in files]


def _printable(path: Path) -> str:
    return os.fsencode(path).decode(errors="replace")


def _write(contract: Contract, path: Path, text: str, *, append: bool) -> None:
    # With a link, a sandboxed worker could have Loopd write where it can't write itself.
    is_sandboxed = contract.settings and contract.settings.sandbox.enabled
    for each in (path, Path(contract.artifact_dir)) if is_sandboxed else ():
        if each.resolve() != each:
            raise Refusal("invalid_path", f"A symbolic link leads to {one_line(str(each))}. Remove the link.")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a" if append else "w", encoding="utf-8", newline="") as file:
        file.write(text)
