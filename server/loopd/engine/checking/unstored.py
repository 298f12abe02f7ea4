"""Guarding protected files that no tree holds: untracked `.env*` and very large ones."""

import asyncio
import hashlib
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path

from loopd.domain.findings import Finding
from loopd.verify.guard.policy import Globs, Policy
from loopd.verify.guard.signs import Sign, as_findings
from loopd.workspace.checkout import Checkout
from loopd.workspace.disk import version_of


async def protected_digests(checkout: Checkout, policy: Policy, known: Iterable[str] = ()) -> dict[str, str]:
    """Of those that the latest snapshot met, and of the `known` ones that still exist."""
    if not policy.protect:
        return {}
    protected = Globs(policy.protect, policy.folder)
    paths = {path for path in checkout.unstored if path.isprintable() and path in protected}.union(known)

    def read() -> dict[str, str]:
        return {path: digest for path in paths if (digest := digest_of(checkout.root / path))}

    return await asyncio.to_thread(read) if paths else {}


async def unstored_findings(checkout: Checkout, policy: Policy, armed: Mapping[str, str]) -> list[Finding]:
    now = await protected_digests(checkout, policy, armed)
    signs = []
    for path in {*armed, *now}:
        if armed.get(path) != now.get(path):
            what = "added" if path not in armed else "modified" if path in now else "deleted"
            advice = "Put it back as it was; no checkpoint has a copy." if path in armed else "Remove it."
            message = f"{path} is protected, and was {what}. {advice}"
            signs.append(Sign("protected_path", path, None, message, now.get(path)))
    return as_findings(signs)


def digest_of(file: Path) -> str | None:
    """None if it is missing."""
    version = version_of(file)
    return _digest(file, version) if version else None


@lru_cache(maxsize=1024)
def _digest(file: Path, version: tuple[int, ...]) -> str:
    """By content, so that touching a file is no change and putting it back undoes one."""
    try:
        if file.is_symlink():
            return hashlib.sha256(bytes(file.readlink())).hexdigest()
        if file.is_file():
            with file.open("rb") as reader:
                return hashlib.file_digest(reader, "sha256").hexdigest()
    except OSError:
        pass
    return str(version)
