"""Stand-ins for `systemctl`, `launchctl` and `crontab`, which keep their state in a scratch folder."""

import plistlib
import re
import shlex
from pathlib import Path

from tests.support.repos import write

_PROGRAMS = {
    "systemd": (
        "systemctl",
        """
wants="$HOME/.config/systemd/user/timers.target.wants"
stamps="$HOME/.local/share/systemd/timers"
case "$2" in
    show-environment) [ ! -e "$own/no-session" ] && cat "$own/variables" ;;
    enable) [ ! -e "$own/broken" ] || { echo "Unit is masked." >&2; exit 1; }
            mkdir -p "$wants" "$stamps" && ln -sf "../$4" "$wants/$4" && touch "$stamps/stamp-$4" ;;
    disable) rm "$wants/$4" ;;
esac
""",
    ),
    "launchd": (
        "launchctl",
        """
case "$1" in
    getenv) sed -n "s/^$2=//p" "$own/variables" ;;
    bootstrap) [ ! -e "$own/broken" ] && [ ! -e "$own/loaded" ] && echo "$3" > "$own/loaded" ;;
    bootout) rm "$own/loaded" ;;
esac
""",
    ),
    "cron": (
        "crontab",
        """
case "$1" in
    -l) [ ! -e "$own/unreadable" ] || { echo "crontab: Permission denied" >&2; exit 1; }
        [ -e "$own/table" ] || { echo "no crontab for me" >&2; exit 1; }
        cat "$own/table" ;;
    -r) rm "$own/table" ;;
    -) [ ! -e "$own/broken" ] && cat > "$own/table" ;;
esac
""",
    ),
}


class FakeTimer:
    """`scratch/bin` must be on a PATH that has none of the machine's own timer programs."""

    def __init__(self, scratch, kind):
        self.kind, self.home, self.own = kind, Path(scratch, "home"), Path(scratch, kind)
        program, script = _PROGRAMS[kind]
        write(self.own, {"variables": ""})
        write(scratch, {f"bin/{program}": f"#!/bin/sh\nown={shlex.quote(str(self.own))}{script}"})

    def give(self, name, value):
        path = self.own / ("table" if self.kind == "cron" else "variables")
        path.write_text(f"{name}={value}\n" + (path.read_text() if path.exists() else ""))

    def traces(self):
        files = [*self.home.rglob("*"), self.own / "loaded", self.own / "table"]
        return [path for path in files if path.is_file() or path.is_symlink()]

    def commands(self):
        """What the system would run, read as it reads it."""
        if self.kind == "launchd":
            agents = self.home.glob("Library/LaunchAgents/*.plist")
            return [plistlib.loads(path.read_bytes())["ProgramArguments"] for path in agents]
        if self.kind == "systemd":
            units = [path.read_text() for path in self.home.glob(".config/systemd/user/*.service")]
            lines = [re.search(r"^ExecStart=:(.*)", unit, re.MULTILINE)[1] for unit in units]
            return [shlex.split(re.sub("%(.)", lambda m: {"%": "%"}[m[1]], line)) for line in lines]
        lines = (self.own / "table").read_text(errors="replace").splitlines()
        commands = [line.split(maxsplit=5)[5] for line in lines if "loopd" in line]
        return [["/bin/sh", "-c", re.split(r"(?<!\\)%", each)[0].replace("\\%", "%")] for each in commands]
