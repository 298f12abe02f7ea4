"""Real VS Code (code-server) with the packaged extension, and a Chromium to look at it.

Both run with a scratch home and an emptied environment, in a network namespace that has only loopback where
one can be made. One editor serves every journey; each gets a window and a Loopd home of its own.
"""

import contextlib
import json
import os
import re
import shlex
import subprocess
import sys
import threading
from pathlib import Path
from urllib.parse import urlencode

import psutil
from playwright.sync_api import sync_playwright

from tests.support.offline import can_isolate
from tests.support.programs import ROOT, installed_program, missing, system_program
from tests.support.repos import GIT_ENV
from tests.support.server import ordinary_path
from tests.vscode.window import Window

CLIENT = ROOT / "vscode-client"
SETTINGS = {
    "workbench.startupEditor": "none",
    "workbench.tips.enabled": False,
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.colorTheme": os.environ.get("LOOPD_THEME", "Dark Modern"),
    "workbench.reduceMotion": "on",
    # The pointer rests where it last clicked, and a tooltip there would cover the next target.
    "workbench.hover.delay": 10**8,
    "workbench.hover.reducedDelay": 10**8,
    # A tree that ends a refresh just as it loses the focus takes the focus back.
    "workbench.quickOpen.closeOnFocusLost": False,
    "window.commandCenter": False,
    "window.title": "${rootName}",
    "chat.disableAIFeatures": True,
    "remote.autoForwardPorts": False,
    "git.enabled": False,
    "files.autoSave": "off",
    "editor.cursorBlinking": "solid",
    "editor.minimap.enabled": False,
    "extensions.autoCheckUpdates": False,
    "extensions.ignoreRecommendations": True,
    "security.workspace.trust.enabled": False,
    "telemetry.telemetryLevel": "off",
    "terminal.integrated.gpuAcceleration": "off",
    "terminal.integrated.minimumContrastRatio": 1,
}
_SERVER_FLAGS = """
    --auth none --bind-addr 127.0.0.1:0 --disable-telemetry --disable-update-check --disable-proxy
    --disable-getting-started-override
"""
_WITH_LOOPBACK = """
import fcntl, os, socket, struct, sys
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sh22x", b"lo", 1))
os.execv(sys.argv[1], sys.argv[1:])
"""


def packaged_extension():
    """Built again when a source is newer."""
    vsix = CLIENT / "loopd.vsix"
    sources = [*CLIENT.glob("src/*"), *CLIENT.glob("media/*"), *CLIENT.glob("*.json"), CLIENT / "build.mjs"]
    if not vsix.exists() or vsix.stat().st_mtime < max(path.stat().st_mtime for path in sources):
        if not (CLIENT / "node_modules").exists():
            missing("the extension's packages are missing: run `npm --prefix vscode-client ci`")
        command = [system_program("npm"), "run", "package"]
        done = subprocess.run(command, cwd=CLIENT, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
    return vsix


class Editor(contextlib.ExitStack):
    def __init__(self, scratch, scale=1):
        super().__init__()
        self.scratch = Path(scratch).resolve()
        self.scale = scale
        self.data = self.scratch / "data"

    def __enter__(self):
        code_server = installed_program("vscode/bin/code-server", "vscode")
        chromium = system_program("chromium")
        (self.scratch / "home").mkdir(parents=True)
        self.env = GIT_ENV | {
            "PATH": f"{code_server.parent}:{ordinary_path(self.scratch / 'bin')}",
            "HOME": str(self.scratch / "home"),
            "LOOPD_HOME": str(self.scratch / "loopd"),
            "LANG": "C.UTF-8",
            "EXTENSIONS_GALLERY": "{}",
            # Otherwise it takes PATH from a login shell, and so sees the machine's own programs.
            "VSCODE_CLI": "1",
        }
        try:
            self._browse(chromium, self._serve(code_server))
        except BaseException:
            self.close()
            raise
        return self

    def _serve(self, code_server):
        isolation = ["unshare", "--map-root-user", "--net", sys.executable, "-c", _WITH_LOOPBACK]
        isolation = [system_program(isolation[0]), *isolation[1:]] if can_isolate() else []
        command = [
            *isolation,
            code_server,
            "--user-data-dir",
            self.data,
            "--extensions-dir",
            self.scratch / "extensions",
        ]
        install = [*command, "--install-extension", packaged_extension()]
        done = subprocess.run(install, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        output = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        server = self.enter_context(psutil.Popen([*command, *_SERVER_FLAGS.split()], env=self.env, **output))
        self.callback(_end_tree, server)
        found = next(
            filter(None, (re.search(rb"listening on (http\S+)", line) for line in server.stdout)), None
        )
        assert found, "code-server ended before it listened"
        self.url = found[1].decode()
        threading.Thread(target=server.stdout.read, daemon=True).start()  # a full pipe would stall it
        return server

    def _browse(self, chromium, server):
        join = f"--target {server.pid} --user --net --preserve-credentials"
        prefix = f"{system_program('nsenter')} {join}" if can_isolate() else ""
        launcher = self.scratch / "chromium"
        launcher.write_text(f'#!/bin/sh\nexec {prefix} {shlex.quote(chromium)} "$@"\n')
        launcher.chmod(0o755)
        self.browser = self.enter_context(sync_playwright()).chromium.launch_persistent_context(
            self.scratch / "profile",
            executable_path=launcher,
            env={"HOME": self.env["HOME"], "PATH": "/usr/bin:/bin", "LANG": "C.UTF-8"},
            args=["--disable-gpu", "--disable-software-rasterizer", "--disable-quic"],
            viewport={"width": 1280, "height": 1000},
            device_scale_factor=self.scale,
            permissions=["clipboard-read", "clipboard-write"],
        )
        self.callback(self.browser.close)

    def configure(self, settings):
        """The window is a remote one, so `loopd.path` counts only in the machine's settings."""
        machine = {name: value for name, value in settings.items() if name == "loopd.path"}
        user = {name: value for name, value in (SETTINGS | settings).items() if name not in machine}
        for folder, values in {"User": user, "Machine": machine}.items():
            (self.data / folder).mkdir(exist_ok=True)
            (self.data / folder / "settings.json").write_text(json.dumps(values))

    @contextlib.contextmanager
    def window(self, loopd, settings=None, workspace=None):
        """On the folder `loopd.repo`, or a workspace file, with the same home as the `loopd` fixture."""
        home = Path(self.env["LOOPD_HOME"])
        home.unlink(missing_ok=True)
        home.symlink_to(loopd.loopd_home)
        self.configure(settings or {})
        page = self.browser.new_page()
        try:
            page.goto(
                f"{self.url}?{urlencode({'workspace': workspace} if workspace else {'folder': loopd.repo})}"
            )
            window = Window(page)
            if workspace:
                window.wait_for_folders(len(json.loads(workspace.read_text())["folders"]))
            yield window
        finally:
            page.screenshot(path=loopd.scratch / "last.png")
            page.goto("about:blank")  # unlike closing the page, this ends its extension host
            page.close()


def _end_tree(process):
    """Servers that the extension started are detached, so they are left to the `loopd` fixture."""
    with contextlib.suppress(psutil.NoSuchProcess):
        for member in [*process.children(recursive=True), process]:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()
