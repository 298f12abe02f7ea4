"""`loopd setup` adds its entry and harms nothing."""

import json
import re
import tomllib

import pytest
from hypothesis import given
from hypothesis import strategies as some

from loopd.cli.commands.mcp import AgentName
from loopd.domain.errors import Refusal
from loopd.mcp import jsonc
from loopd.mcp.hosts import hosts
from loopd.mcp.setup import install, skill
from loopd.protocol.registry import mcp_tools

ENTRY = {"command": "/opt/é/loopd", "args": ["mcp"]}
SOUND = [
    (
        "opencode",
        '{\n  // mine\n  "m": 1, /* } */\n  "mcp": {\n    "o": {"url": "http://x//y"}, // z\n  },\n}\n',
    ),
    ("opencode", '{"z": 1, "a": "\\" // no comment" // last\n}'),
    ("opencode", '\ufeff{\r\n\t"mcp": {}\r\n}\r\n'),
    ("opencode", '/* { */ {\n  "mcp": {\n    // none yet\n  }\n}'),
    ("claude", '{"projects":{"/p":{"mcpServers":{"loopd":{}}}},"cost":1.10,"big":1e400,"name":"\\u00e9"}'),
    ("claude", '{"mcpServers": {"a": {}}, "mcpServers": {"b": {}}}'),
    ("claude", "{}"),
    ("claude", '{\r"a": 1\r}'),
    ("gemini", '{\n    "mcpServers": {\n        "other": {} // keep\n    },\n    "ui": {}\n}\n'),
    ("codex", "# mine\nmodel   = \"x\" # why\n\n[mcp_servers.other]\ncommand = 'y'\n\n[tui]\na = 1"),
    ("codex", 'mcp_servers = { other = { command = "y" } } # inline\r\nmodel = "x"\r\n'),
    ("codex", 'mcp_servers.other.command = "y"\nwhen = 2020-01-01\n'),
    ("codex", "# only a comment"),
    ("cursor", '{\n  "mcpServers": {\n    "other": {"command": "npx"}\n  }\n}\n'),
]
BROKEN = [
    ("opencode", b'{"mcp": {'),
    ("opencode", b"/* never closed {}"),
    ("opencode", b'{"mcp": []}'),
    ("opencode", b"[]"),
    ("claude", b'{"a": 1} // Claude takes no comments'),
    ("claude", '{"a": 1}'.encode("utf-16")),
    ("claude", b"[" * 100_000),
    ("gemini", b'{"a": 1,}'),
    ("gemini", b'{"mcpServers": null}'),
    ("codex", b"model = "),
    ("codex", b"[[mcp_servers]]\n"),
]


@pytest.fixture
def host_named(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("XDG_CONFIG_HOME", "CODEX_HOME", "CLAUDE_CONFIG_DIR", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name, raising=False)

    def host_named(name, content):
        host = hosts()[name]
        assert host.file.is_relative_to(tmp_path)
        host.file.parent.mkdir(parents=True, exist_ok=True)
        host.file.write_bytes(content)
        return host

    return host_named


def read(host):
    text = host.file.read_text(encoding="utf-8-sig")
    return (
        tomllib.loads(text) if host.syntax == "toml" else jsonc.parse(text, comments=True, last_commas=True)
    )


def only_adds(old, new):
    rest = iter(new)
    return all(character in rest for character in old)


@pytest.mark.parametrize(("name", "text"), SOUND)
def test_writing_only_adds(host_named, name, text):
    host = host_named(name, text.encode())
    host.file.chmod(0o640)
    before = read(host)
    install(host, ENTRY, force=False)

    written = host.file.read_bytes().decode()
    assert read(host) == before | {host.table: before.get(host.table, {}) | {"loopd": ENTRY}}
    assert only_adds(text, written), written
    assert "\r\n" not in text or written.count("\n") == written.count("\r\n")
    assert host.file.stat().st_mode & 0o777 == 0o640
    assert ["already" in line for line in install(host, ENTRY, force=True)] == [True, True]
    (backup,) = host.file.parent.glob("*.before-loopd*")
    assert backup.read_bytes() == text.encode() and backup.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("name", "content"), BROKEN, ids=range(len(BROKEN)))
def test_a_broken_file_is_refused_and_left(host_named, tmp_path, name, content):
    host = host_named(name, content)
    with pytest.raises(Refusal, match=re.escape(str(host.file))):
        install(host, ENTRY, force=True)
    assert [(path, path.read_bytes()) for path in tmp_path.rglob("*") if path.is_file()] == [
        (host.file, content)
    ]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("gemini", '{"mcpServers": {"loopd": {"command": "mine"}, /* keep */ "z": {}}}'),
        ("codex", '[mcp_servers.loopd]\ncommand = "mine"\n\n[tui] # keep\n[mcp_servers.z]\n'),
    ],
)
def test_the_users_own_entry_and_skill_are_replaced_only_by_force(host_named, name, text):
    host = host_named(name, text.encode())
    theirs = host.skills / "loopd" / "SKILL.md"
    theirs.parent.mkdir(parents=True)
    theirs.write_text("My notes")
    assert ["--force" in line for line in install(host, ENTRY, force=False)] == [True, True]
    assert (host.file.read_text(), theirs.read_text()) == (text, "My notes")

    install(host, ENTRY, force=True)
    assert read(host)[host.table] == {"loopd": ENTRY, "z": {}} and "keep" in host.file.read_text()
    assert (theirs.read_text(), theirs.with_name("SKILL.md.before-loopd").read_text()) == (
        skill(),
        "My notes",
    )
    install(host, {"command": "moved"}, force=True)
    assert host.file.with_name(f"{host.file.name}.before-loopd").read_text() == text


OURS = '[mcp_servers.loopd]\ncommand = "/opt/é/loopd"\nargs = ["mcp"]\n'
THEIRS = (
    '\n# Rarely needed\n# [mcp_servers.staging]\n[mcp_servers.db]\nnote = """\n[mcp_servers.loopd]\n"""\n'
)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('[mcp_servers.loopd]\nargs = [\n  ["a"],\n]\n' + THEIRS, OURS + THEIRS),
        ('[mcp_servers."loopd"]\n[mcp_servers.loopd.env]\nA = "1"\n' + THEIRS, OURS + THEIRS),
        (f"[mcp_servers.loopd]\n{THEIRS}[mcp_servers.loopd.env]\n# last", f"{OURS}{THEIRS}# last"),
        ('[mcp_servers]\nloopd = { command = "old" }\n' + THEIRS, f"[mcp_servers]\n{THEIRS}\n{OURS}"),
        ('mcp_servers.loopd.command = "old"\n' + THEIRS, f"{THEIRS}\n{OURS}"),
        (
            "mcp_servers = {z = {}, loopd = {}}\n# last",
            'mcp_servers = {z = {}, loopd = {command = "/opt/é/loopd", args = ["mcp"]}}\n# last',
        ),
    ],
)
def test_force_replaces_only_the_entrys_own_lines(host_named, old, new):
    host = host_named("codex", old.encode())
    install(host, ENTRY, force=True)
    assert host.file.read_text() == new


def test_a_link_stays_a_link_and_a_read_only_file_is_refused(host_named, tmp_path):
    host = host_named("claude", b"")
    dotfile = tmp_path / "dotfile"
    host.file.rename(dotfile)
    host.file.symlink_to(dotfile)
    dotfile.chmod(0o444)
    with pytest.raises(Refusal, match="read-only"):
        install(host, ENTRY, force=False)
    dotfile.chmod(0o644)
    install(host, ENTRY, force=False)
    assert host.file.is_symlink() and json.loads(dotfile.read_text()) == {"mcpServers": {"loopd": ENTRY}}


KEYS = some.sampled_from(["mcp", "loopd", "a", "//", '"', "}", ",]"])
VALUES = some.recursive(
    KEYS | some.none(), lambda inner: some.lists(inner) | some.dictionaries(KEYS, inner), max_leaves=6
)


@given(some.dictionaries(KEYS, some.dictionaries(KEYS, VALUES)), some.data())
def test_comments_may_be_anywhere(settings, data):
    gaps = some.sampled_from(["", " ", "\n", "\r\n\t", '/* ,"} */', "// {,\n"])
    tokens = re.findall(r'"(?:[^"\\]|\\.)*"|null|\S', json.dumps(settings))
    text = "".join(token + data.draw(gaps) for token in tokens)
    written = jsonc.with_value(text, ["mcp", "loopd"], ENTRY)
    expected = settings | {"mcp": settings.get("mcp", {}) | {"loopd": ENTRY}}
    assert jsonc.parse(written, comments=True, last_commas=False) == expected
    assert "loopd" in settings.get("mcp", {}) or only_adds(text, written)


def test_the_command_prints_unless_told_to_write(loopd, host_named):
    assert list(AgentName) == list(hosts())
    printed = loopd.run("setup", "codex")
    entry = tomllib.loads(printed.stdout)["mcp_servers"]["loopd"]
    assert [entry["command"], *entry["args"]] == [*loopd.command, "mcp", "--owner", "codex"]
    assert ".codex/config.toml" in printed.stderr and list(loopd.home.iterdir()) == []

    elsewhere = loopd.home / "elsewhere"
    assert loopd.run("setup", "codex", "--write", env={"CODEX_HOME": str(elsewhere)}).returncode == 0
    assert (elsewhere / "config.toml").read_text() == printed.stdout
    assert (elsewhere / "skills/loopd/SKILL.md").read_text() == loopd.run("setup", "--skill").stdout
    refused = loopd.run("setup", "emacs")
    assert refused.returncode == 2 and "opencode" in refused.stderr


def test_the_skill_names_only_tools_and_arguments_that_exist():
    tools = mcp_tools("owner")
    known = {tool["name"] for tool in tools} | {
        name for tool in tools for name in tool["inputSchema"]["properties"]
    }
    outcomes_and_fields = {"oracle_too_weak", "oracle_tampered", "no_progress", "blocked", "inbox", "pending"}
    assert set(re.findall(r"`(\w+)(?:`|: )", skill())) - known == outcomes_and_fields
