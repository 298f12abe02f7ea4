"""Where notifications go, and one try at delivering one."""

import hashlib
import json
import re
import sys
from dataclasses import dataclass, field
from pathlib import Path

from loopd.config import NotifySettings
from loopd.domain.notices import Notice
from loopd.engine.unattended import apprise_sender
from loopd.processes.programs import Programs

_PATIENCE_SECONDS = 30


@dataclass(frozen=True)
class Destination:
    name: str
    """Fit to be shown, unlike the address or the command, which may hold a token."""
    url: str | None = field(default=None, repr=False)
    command: str | None = field(default=None, repr=False)

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps([self.url, self.command]).encode()).hexdigest()[:16]

    async def deliver(self, notice: Notice, programs: Programs, folder: Path) -> str | None:
        """Why it failed, if it did."""
        if self.command is not None:
            argv, request = ["/bin/sh", "-c", self.command], notice.payload()
        else:
            argv, request = [sys.executable, "-P", "-m", apprise_sender.__name__], notice.payload()
            request["url"] = self.url
        ran = await programs.run(argv, json.dumps(request).encode() + b"\n", folder, _PATIENCE_SECONDS)
        if ran.code is None:
            return ran.complaint
        if self.command is not None:
            return f"it exited with status {ran.code}" if ran.code else None
        if ran.code == apprise_sender.BAD_ADDRESS:
            return "Apprise can't use this address"
        return "the service is out of reach, or refused the message" if ran.code else None


def destinations(settings: NotifySettings) -> dict[str, Destination]:
    """By digest."""
    found = []
    for number, url in enumerate(settings.urls, 1):
        scheme = re.match(r"\s*(\w{1,20})://", url)
        found.append(
            Destination(f"address {number}" + (f" ({scheme[1]})" if scheme else ""), url=url.strip())
        )
    if settings.command:
        found.append(Destination("notify.command", command=settings.command))
    return {each.digest: each for each in found}
