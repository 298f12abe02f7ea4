"""Telling a tool as its package manager installed it from one that was edited afterwards."""

import base64
import csv
import hashlib
import json
import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from loopd.workspace.disk import version, version_of

_NODE_CODE = (".js", ".cjs", ".mjs")
_MOST_FILES = 3000
Record = dict[str, str]
"""The code files of one Python distribution, each with the digest that its installer wrote down."""


def digest(file: Path | str) -> str:
    """Spelled as in a `RECORD` file; empty if the file can't be read."""
    try:
        return _digest(str(file), version(os.stat(file)))
    except OSError:
        return ""


@lru_cache(maxsize=16_384)
def _digest(file: str, stamp: object) -> str:
    if not os.path.isfile(file):
        return ""
    with open(file, "rb") as reader:
        return base64.urlsafe_b64encode(hashlib.file_digest(reader, "sha256").digest()).decode().rstrip("=")


def start_of(file: Path, size: int = 4000) -> bytes:
    try:
        with file.open("rb") as reader:
            return reader.read(size)
    except OSError:
        return b""


def site_folders(program: Path) -> list[Path]:
    """Where the Python beside this program keeps its packages."""
    return sorted(program.parent.parent.glob("lib/python*/site-packages"))


def record_of(file: Path, site: Path) -> Record:
    """Of the distribution in `site` that installed the file; empty if none did."""
    return _records(site, version_of(site)).get(os.path.normpath(file), {})


@lru_cache(maxsize=8)
def _records(site: Path, version: object) -> dict[str, Record]:
    """By each file through which a distribution is started. Installing one changes the folder's version."""
    owners: dict[str, Record] = {}
    for listing in site.glob("*.dist-info/RECORD"):
        rows = csv.reader(start_of(listing, 4_000_000).decode(errors="replace").splitlines())
        hashed = {row[0]: row[1][7:] for row in rows if len(row) > 1 and row[1].startswith("sha256=")}
        code = [name for name in hashed if name.endswith((".py", ".pth")) or name.startswith("..")]
        record = {os.path.normpath(f"{site}/{name}"): hashed[name] for name in code[:_MOST_FILES]}
        starts = (name for name in code if name.startswith("..") or name.count("/") <= 1)
        owners |= {os.path.normpath(f"{site}/{name}"): record for name in starts}
    return owners


def edited_files(record: Record) -> Iterator[Path]:
    return (Path(file) for file, written in record.items() if digest(file) not in (written, ""))


def node_package(program: Path) -> Path | None:
    """The installed package that a link or a shim in `node_modules/.bin` leads to."""
    shim = re.search(rb'"\$basedir/(\.\./[^"]+)"', start_of(program)) if not program.is_symlink() else None
    real = os.path.realpath(program.parent / os.fsdecode(shim[1]) if shim else program)
    match = re.match(r".*/node_modules/(?:@[^/]+/)?[^./][^/]*(?=/)", real)
    return Path(match[0]) if match else None


def node_manifest(package: Path) -> tuple[str, list[str]]:
    """Its version, and the names of its dependencies."""
    try:
        manifest = json.loads(start_of(package / "package.json", 1_000_000))
        return str(manifest["version"]), list(manifest.get("dependencies", ()))
    except (ValueError, KeyError, TypeError, AttributeError):
        return "unknown", []


def node_family(package: Path) -> list[Path]:
    """The package, and those that it is split into, such as `jest-cli` and `@jest/core` for `jest`."""
    modules = next(each for each in package.parents if each.name == "node_modules")
    parts = (modules / name for name in node_manifest(package)[1] if package.name in name)
    return [package, *(each for each in parts if each.is_dir())]


def node_digest(package: Path) -> str:
    """npm keeps no digest of a file, so a package's code is taken as a whole."""
    found: list[tuple[str, str]] = []
    for folder, inner, names in os.walk(package):
        inner[:] = sorted(name for name in inner if name != "node_modules" and not name.startswith("."))
        code = sorted(name for name in names if name.endswith(_NODE_CODE) or folder.endswith("/bin"))
        found += [(name, digest(f"{folder}/{name}")) for name in code]
        if len(found) > _MOST_FILES:
            break
    return hashlib.sha256(ascii(found).encode()).hexdigest()
