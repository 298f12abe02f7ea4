import asyncio
import os

import psutil
import pytest

from loopd.agents.builtin.tools.files import Edit, Read, Write
from loopd.agents.builtin.tools.search import ListFiles, Search
from loopd.agents.builtin.tools.shell import Shell
from loopd.agents.builtin.tools.tool import OUTPUT_CHARACTERS, ToolError
from tests.builtin.harness import KEY, Sleeper, is_running
from tests.support.repos import git, make_repo, write

BOM = b"\xef\xbb\xbf"


@pytest.mark.parametrize(
    ("before", "old", "new", "after"),
    [
        (b"a\nb\nc", "b", "x\ny", b"a\nx\ny\nc"),
        (b"a\r\nb\r\n", "a\nb", "x\ny\nz", b"x\r\ny\r\nz\r\n"),
        (b"a\r\nb\r\n", "b", "x\ny", b"a\r\nx\r\ny\r\n"),
        (b"a\r\nb\r\n", "\nb", "", b"a\r\n"),
        (b"a\nb\n", "a\r\n", "x\r\n", b"x\nb\n"),
        (b"a\r\nb\nc\nd\n", "c", "x", b"a\r\nb\nx\nd\n"),
        (BOM + b"a\n", "a", "é", BOM + "é\n".encode()),
        (b"caf\xe9\na(.*)\n", "a(.*)", r"\1", b"caf\xe9\n\\1\n"),
    ],
)
async def test_edit_changes_nothing_else(tmp_path, before, old, new, after):
    write(tmp_path, {"f": before})
    await Edit(path="f", old_text=old, new_text=new).run(tmp_path)
    assert (tmp_path / "f").read_bytes() == after


async def test_replace_all_through_a_link_keeps_the_link_and_the_mode(tmp_path):
    write(tmp_path, {"script": "#!x x"})
    (tmp_path / "link").symlink_to("script")
    await Edit(path="link", old_text="x", new_text="y", replace_all=True).run(tmp_path)
    assert (tmp_path / "script").read_text() == "#!y y"
    assert (tmp_path / "link").is_symlink() and os.access(tmp_path / "script", os.X_OK)


@pytest.mark.parametrize(
    ("before", "after"), [(None, b"x\ny\n"), (b"a\r\n", b"x\r\ny\r\n"), (BOM + b"a\n", BOM + b"x\ny\n")]
)
async def test_write_follows_the_old_file(tmp_path, before, after):
    write(tmp_path, {"new/f": before} if before else {})
    await Write(path="new/f", content="x\ny\n").run(tmp_path)
    assert [file.read_bytes() for file in (tmp_path / "new").iterdir()] == [after]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (Edit(path="f", old_text="same", new_text="x"), "lines 1 and 2"),
        (Edit(path="f", old_text="aa", new_text="x"), "more than once"),
        (Edit(path="f", old_text="same\nsame", new_text="x"), "differs in whitespace"),
        (Edit(path="f", old_text="absent", new_text="x"), "copy the text exactly"),
        (Edit(path="gone", old_text="a", new_text="x"), "doesn't exist"),
        (Read(path="f", offset=9), "only 3 lines"),
        (Read(path="."), "is a folder"),
        (Read(path="binary"), "binary"),
        (Read(path="pipe"), "not a regular file"),
        (Write(path="pipe", content=""), "not a regular file"),
        (Search(pattern="(?=x)"), "not valid RE2"),
        (ListFiles(path="gone"), "doesn't exist"),
    ],
)
async def test_refusals(tmp_path, call, words):
    write(tmp_path, {"f": "same\n  same\naaa\n", "binary": b"\0\1"})
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(ToolError, match=words):
        await call.run(tmp_path)
    assert (tmp_path / "f").read_text() == "same\n  same\naaa\n"


@pytest.mark.parametrize(
    ("call", "output"),
    [
        (ListFiles(), ".gitignore\na.txt\ninner/c.py\nsrc/b.ts\nsrc/é.py"),
        (ListFiles(glob="*.{py,ts}"), "inner/c.py\nsrc/b.ts\nsrc/é.py"),
        (ListFiles(path="src", glob="src/**/*.py"), "src/é.py"),
        (ListFiles(path="build"), "build/out.py"),
        (Search(pattern="(?i)^TWO$"), "a.txt:2:two\nsrc/é.py:1:two"),
        (Search(pattern="two", path="a.txt"), "a.txt:2:two"),
        (Search(pattern="two", glob="*.ts"), "No lines match."),
        (Read(path="src/é.py"), "1\ttwo"),
        (Read(path="a.txt", limit=1), "1\tone\n[The file has 2 lines. Read on with offset=2.]"),
        (Shell(command="cat; printf '\\033[31mred\\377' >&2; exit 3"), "red\ufffd\n[Exit code 3]"),
        (Shell(command="echo ${LOOPD_AGENT_STATE-unset}"), "unset\n[Exit code 0]"),
    ],
)
async def test_output(repo, call, output):
    write(repo, {".gitignore": "build", "build/out.py": "two", "src/é.py": BOM + b"two\r\n"})
    write(repo, {"src/b.ts": b"\0two"})
    make_repo(repo / "inner", {"c.py": ""})
    assert await call.run(repo) == output


async def test_listing_files_runs_no_file_monitor(repo, tmp_path):
    git(repo, "config", "core.fsmonitor", f"touch {tmp_path}/ran; false")
    assert await ListFiles().run(repo) == "a.txt"
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("call", "ending"),
    [
        (Read(path="long"), "offset=15.]"),
        (Search(pattern="x"), "Narrow the search.]"),
        (ListFiles(), "51 more files. Narrow the path or the glob.]"),
        (Shell(command="seq 500000"), "500000\n[Exit code 0]"),
    ],
)
async def test_output_is_bounded(tmp_path, call, ending):
    write(tmp_path, {"long": ("x" * 5000 + "\n") * 200} | {f"many/{number}": "" for number in range(450)})
    output = await call.run(tmp_path)
    assert output.endswith(ending) and len(output) < OUTPUT_CHARACTERS + 200


@pytest.mark.parametrize(
    "call",
    [
        Shell(command="printf %14985s; printf $MY_API_KEY; printf %20000s"),
        Read(path="read"),
        Search(pattern="x", path="search"),
    ],
)
async def test_a_cut_leaves_no_part_of_a_key(tmp_path, env, call):
    env["MY_API_KEY"] = KEY
    write(tmp_path, {"read": "x" * 1985 + KEY, "search": "x" * 185 + KEY})
    output = await call.run(tmp_path)
    assert "[MY_API_KEY]" in output and KEY[:10] not in output


async def test_a_timeout_ends_the_whole_tree_and_keeps_the_output(tmp_path, monkeypatch):
    sleeper, timeouts, timeout = Sleeper(tmp_path), asyncio.Queue(), asyncio.timeout

    def noted(seconds):
        timeouts.put_nowait((seconds, made := timeout(seconds)))
        return made

    monkeypatch.setattr(asyncio, "timeout", noted)
    running = asyncio.create_task(Shell(command=f"echo begun; {sleeper.command}", timeout=500).run(tmp_path))
    process, (seconds, deadline) = await sleeper.started(), await timeouts.get()
    deadline.reschedule(0)
    assert (await running).startswith("begun\n[Ended after the timeout of 500 s")
    assert seconds == 500 and not is_running(process)


async def test_a_background_process_neither_blocks_the_call_nor_outlives_it(tmp_path):
    pid = int((await Shell(command="sleep 600 & echo $!").run(tmp_path)).split()[0])
    assert not any(is_running(process) for process in psutil.process_iter() if process.pid == pid)


@pytest.mark.parametrize(
    "call",
    [
        Write(path="f", content="key: [MY_API_KEY]\nport: 2\n"),
        Edit(path="f", old_text="[MY_API_KEY]\nport: 1", new_text="[MY_API_KEY]\nport: 2"),
    ],
)
async def test_a_secrets_label_goes_back_as_the_secret(tmp_path, env, call):
    env["MY_API_KEY"] = KEY
    write(tmp_path, {"f": f"key: {KEY}\nport: 1\n", "g": "none"})
    await call.run(tmp_path)
    assert (tmp_path / "f").read_text() == f"key: {KEY}\nport: 2\n"
    await Write(path="g", content="[MY_API_KEY]").run(tmp_path)
    assert (tmp_path / "g").read_text() == "[MY_API_KEY]"


@pytest.mark.parametrize(
    ("call", "why"),
    [
        (Write(path="f", content="caf\ufffd\nb\n"), "not in UTF-8"),
        (Edit(path="f", old_text="a\n", new_text="é\n"), "not in UTF-8"),
        (Edit(path="f", old_text="\r\n", new_text="\n", replace_all=True), "Nothing would change"),
    ],
)
async def test_a_change_that_would_garble_a_file_or_do_nothing_is_refused(tmp_path, call, why):
    write(tmp_path, {"f": b"caf\xe9\r\na\r\n"})
    with pytest.raises(ToolError, match=why):
        await call.run(tmp_path)
    assert (tmp_path / "f").read_bytes() == b"caf\xe9\r\na\r\n"
