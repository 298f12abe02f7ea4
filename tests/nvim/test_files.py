"""Buffers follow their files."""

import os
import shutil

import pytest

from tests.support.repos import make_repo

pytestmark = [pytest.mark.slow, pytest.mark.offline]


@pytest.mark.parametrize("version", ["0.11"])
def test_a_buffer_reloads_after_its_folders_are_made_again(launch, loopd):
    make_repo(loopd.repo, {"out/gen/a.txt": "1\n", "other.txt": "1\n"})
    loopd.ok("loopd_status")
    nvim = launch()
    nvim.enter(":edit other.txt | split out/gen/a.txt")
    nvim.until(lambda: nvim.lua("return require('loopd.sessions').current().state") == "ready")

    def write(name, text):
        """All at once, and with a time of its own, so that Neovim can't take it for what it has read."""
        draft = loopd.scratch / "draft"
        draft.write_text(f"{text}\n")
        os.utime(draft, (text * 100, text * 100))
        (loopd.repo / name).parent.mkdir(parents=True, exist_ok=True)
        draft.replace(loopd.repo / name)
        nvim.until(lambda: nvim.eval(f"getbufline('{name}', 1)") == [str(text)], f"{name} to hold {text}")

    write("out/gen/a.txt", 2)
    shutil.rmtree(loopd.repo / "out")
    write("other.txt", 3)  # by now it has seen the folders go
    write("out/gen/a.txt", 4)
    write("out/gen/a.txt", 5)
    (loopd.repo / "out").rename(loopd.repo / "old")
    write("out/gen/a.txt", 6)
    write("out/gen/a.txt", 7)
    nvim.quit()
