"""The policy's rules, with no process started."""

import os

import pytest

from loopd.config import load_config
from loopd.domain.errors import Refusal
from loopd.processes.sandbox import places, planted, seatbelt, variables
from loopd.processes.sandbox.agent_homes import agent_in
from loopd.processes.sandbox.probe import cure_for_machine, probe
from tests.support.repos import write
from tests.support.sandbox import bubblewrap

DECOYS = """
    .ssh/key .aws/config .gitconfig .claude.json .claude/settings.json .claude/hooks/a .claude/status.sh
    .codex/auth.json .cargo/bin/cargo .cargo/registry/a projects/other/a dotfiles/a
"""
ACCESS = [
    ({"agent": "claude"}, "~/.claude/projects/a", "writable"),
    ({"agent": "claude"}, "~/.claude/settings.json ~/.claude/hooks/b ~/.claude/status.sh", "read_only"),
    ({"agent": "claude"}, "~/.claude.json", "read_only"),
    ({"agent": "claude"}, "~/.claude/shell-snapshots/a ~/.claude/commands/new.md", "private"),
    ({"agent": "claude"}, "~/.codex/auth.json ~/.ssh/key", "hidden"),
    ({"agent": "codex"}, "~/.claude/settings.json ~/.claude.json", "hidden"),
    ({}, "~/.claude/settings.json ~/.codex/auth.json /run/any.sock", "hidden"),
    ({}, "~/.cargo/registry/b", "writable"),
    ({}, "~/.cargo/bin/cargo", "read_only"),
    ({"read_only": True}, "a.txt", "read_only"),
    # A wide setting opens no login and no setting. Only one that names it does.
    ({"writable": ["~"]}, "~/projects/other/a", "writable"),
    ({"writable": ["~"]}, "~/.ssh/key ~/.aws/config ~/.claude/settings.json", "hidden"),
    ({"writable": ["~"]}, "~/.gitconfig .loopd.toml", "read_only"),
    ({"writable": ["~/.aws/"]}, "~/.aws/config", "writable"),
    ({"writable": ["$HOME/.aws"]}, "~/.aws/config", "writable"),
    ({"writable": [".", ".git"]}, ".git/config .loopd.toml", "read_only"),
    ({"writable": [".loopd.toml"]}, ".loopd.toml", "writable"),
    ({"writable": ["../projects"]}, "~/projects/other/a", "writable"),
    ({"ignored": ["data", "a.db"], "writable": ["*.db", "./data/out/"]}, "a.db data/out/a", "writable"),
    ({"ignored": ["data"], "writable": ["data/out"]}, "data/in", "read_only"),
    ({"ignored": ["data"], "writable": ["data"], "protected": ["data"]}, "data/in", "read_only"),
    ({"writable": ["~/projects/other"], "hidden": ["~/projects"]}, "~/projects/other/a", "hidden"),
    ({"hidden": ["~"]}, "~/projects/other/a", "hidden"),
    ({"hidden": ["~"]}, "a.txt", "writable"),
    ({"hidden": ["data"]}, "data/in", "hidden"),
    ({"hidden": ["~/projects"], "sees_hidden": True}, "~/projects/other/a", "read_only"),
    ({"hidden": ["~/.ssh"], "sees_hidden": True}, "~/.ssh/key", "hidden"),
    # A link in the tree may be a worker's, so it opens nothing.
    ({"writable": ["link"]}, "~/dotfiles/a", "read_only"),
    ({"ignored": ["key"], "protected": ["key"], "settings": ["key"]}, "~/.ssh/key", "hidden"),
]


@pytest.mark.parametrize(("options", "paths", "access"), ACCESS)
def test_access(box, options, paths, access):
    write(box.home, dict.fromkeys(DECOYS.split(), ""))
    write(box.tree, dict.fromkeys([".git/config", ".loopd.toml", "data/in", "a.db"], ""))
    (box.tree / "link").symlink_to(box.home / "dotfiles")
    (box.tree / "key").symlink_to(box.home / ".ssh/key")
    policy = box.policy(**options)
    assert {policy.access(box.tree / path) for path in places.paths(paths, box.env)} == {access}


@pytest.mark.parametrize(
    ("name", "text", "hidden"),
    [
        (".npmrc", "registry=https://mirror.invalid/\n", False),
        (".npmrc", "registry=https://mirror.invalid/\r\n//mirror.invalid/:_authToken=made-up\r\n", True),
        (".npmrc", "# //mirror.invalid/:_authToken=made-up\n", False),
        (".config/pip/pip.conf", "[global]\nindex-url = https://me:made-up@mirror.invalid/\n", True),
        (".m2/settings.xml", "<server><password>made-up</password></server>", True),
        (
            ".gitconfig",
            '[user]\nemail = a@b.invalid\n[url "ssh://git@host.invalid/"]\ninsteadOf = h:\n',
            False,
        ),
        (".gitconfig", "[github]\n\tToken = made-up\n", True),
    ],
)
def test_settings_that_name_a_mirror_are_hidden_only_with_a_login_in_them(box, name, text, hidden):
    write(box.home, {name: text})
    assert box.policy().is_visible(box.home / name) != hidden


def test_a_variable_moves_a_login_or_a_cache(box):
    write(box.home, dict.fromkeys(["conf/gh/hosts.yml", ".config/gh/hosts.yml", "cache/pip/a"], ""))
    box.env |= {"XDG_CONFIG_HOME": str(box.home / "conf"), "XDG_CACHE_HOME": str(box.home / "cache")}
    policy = box.policy()
    found = [policy.access(box.home / name) for name in ("conf/gh", ".config/gh", "cache/pip")]
    assert found == ["hidden", "hidden", "writable"]
    assert not (box.home / ".cargo").exists(), "no cache is made for a program that isn't installed"


def test_what_appears_in_place_of_a_missing_or_linked_setting_is_set_aside(box):
    write(box.tree, {"shared.json": "{}"})
    (box.tree / ".mcp.json").symlink_to("shared.json")
    policy = box.policy()
    assert policy.access(box.tree / "shared.json") == "read_only"
    assert planted.set_aside(policy.watched, box.home / "aside") == {}

    write(box.tree, {".mcp.json": None})
    write(box.tree, {".mcp.json": "new", ".claude/settings.json": "hooks"})
    moved = planted.set_aside(policy.watched, box.home / "aside")

    assert sorted(os.listdir(box.tree)) == [".mcp.json", "shared.json"]
    assert os.readlink(box.tree / ".mcp.json") == "shared.json"
    assert moved[box.tree / ".mcp.json"].read_text() == "new"
    assert (moved[box.tree / ".claude"] / "settings.json").read_text() == "hooks"


def test_variables(box):
    harmless = "PATH LC_ALL PYTHONPATH npm_config_cache GOFLAGS GIT_AUTHOR_NAME https_proxy LOOPD_TASK_ID"
    others = "SSH_AUTH_SOCK CARGO_REGISTRY_TOKEN UV_PUBLISH_PASSWORD GOOGLE_API_KEY AWS_PROFILE GITHUB_TOKEN"
    keys = "ANTHROPIC_API_KEY OPENAI_API_KEY PROXY_API_KEY DATABASE_URL"
    env = dict.fromkeys(f"{harmless} {others} {keys}".split(), "x") | {"HOME": str(box.home)}
    env["PIP_INDEX_URL"] = "https://me:made-up@mirror.invalid/"
    write(box.home, {".codex/config.toml": '[model_providers.mine]\nenv_key = "PROXY_API_KEY"\n'})

    def more(passed):
        return variables.filtered(env, passed).keys() - variables.filtered(env, []).keys()

    assert variables.filtered(env, []).keys() == {*harmless.split(), "HOME", "TMPDIR"}
    assert more(["DATABASE_*", "PIP_INDEX_URL"]) == {"DATABASE_URL", "PIP_INDEX_URL"}
    assert more(variables.of_agent("claude", env)) == {"ANTHROPIC_API_KEY"}
    assert more(variables.of_agent("codex", env)) == {"OPENAI_API_KEY", "PROXY_API_KEY"}
    assert more(variables.of_provider("openai")) == {"OPENAI_API_KEY"}
    assert "AWS_PROFILE" in more(variables.of_agent("claude", env | {"CLAUDE_CODE_USE_BEDROCK": "1"}))


@pytest.mark.parametrize(
    ("command", "agent"),
    [
        ("/opt/bin/claude-agent-acp", "claude"),
        ("npx -y @google/gemini-cli@1.2 --acp", "gemini"),
        ("timeout 600 codex exec", "codex"),
        ("python claude_helper.py", None),
    ],
)
def test_a_command_is_known_by_the_agent_that_it_starts(command, agent):
    assert agent_in(command.split()) == agent


def test_the_macos_profile_as_text(box):
    """Nothing here runs it."""
    write(box.home, {".ssh/key": "", 'a "b"\\c/d': ""})
    write(box.tree, {".git/config": ""})
    lines = seatbelt.profile(box.policy(hidden=['~/a "b"\\c'], network=False)).splitlines()
    in_order = [
        '(deny file-write* (subpath "/"))',
        f'(deny file-read* file-write* network-outbound (subpath "{box.home}/.ssh"))',
        f'(deny file-read* file-write* network-outbound (subpath "{box.home}/a \\"b\\"\\\\c"))',
        f'(allow file-read* file-write* network-outbound (subpath "{box.tree}"))',
        f'(deny file-write* (subpath "{box.tree}/.git"))',
        f'(allow file-read* file-write* network-outbound (subpath "{box.scratch}/tmp"))',
        f'(deny file-write* (literal "{box.tree}/.loopd.toml"))',
        "(deny network-outbound (remote ip))",
    ]
    assert lines[0] == "(version 1)"
    assert [line for line in lines if line in in_order] == in_order
    assert in_order[-1] not in seatbelt.profile(box.policy())


@pytest.mark.parametrize(
    ("program", "reason"),
    [
        (None, "is not on PATH"),
        ("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1", "setting up uid map"),
        ('#!/bin/sh\nuntil [ "$1" = -- ]; do shift; done; shift; exec "$@"', "doesn't confine"),
    ],
)
def test_the_probe_says_why_a_sandbox_does_not_start(tmp_path, program, reason):
    bubblewrap()
    write(tmp_path, {"bwrap": program} if program else {})
    assert reason in probe({"PATH": str(tmp_path)}).reason


def test_the_probe_takes_no_program_from_the_checkout(tmp_path):
    write(tmp_path, {"bin/bwrap": f"#!/bin/sh\n: > '{tmp_path}/ran'"})
    assert probe({"PATH": f"{tmp_path}/bin:{os.path.dirname(bubblewrap())}"}, tmp_path) is None
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("files", "cure"),
    [
        ({"proc/sys/kernel/apparmor_restrict_unprivileged_userns": "1\n"}, "bwrap-userns-restrict"),
        ({"proc/sys/kernel/apparmor_restrict_unprivileged_userns": "0\n"}, "unprivileged user namespaces"),
        ({"proc/sys/user/max_user_namespaces": "0\n"}, "sysctl user.max_user_namespaces"),
        ({".dockerenv": ""}, "container"),
    ],
)
def test_the_cure_fits_the_machine(tmp_path, files, cure):
    write(tmp_path, files)
    assert cure in cure_for_machine(tmp_path)


def test_a_repository_can_tighten_the_sandbox(tmp_path):
    user = '[sandbox]\nhidden = ["~/a"]\nwritable = ["~/b"]'
    write(
        tmp_path,
        {"config.toml": user, ".loopd.toml": '[sandbox]\nenabled = true\nnetwork = false\nhidden = ["c"]'},
    )
    found = load_config(tmp_path / "config.toml", tmp_path).sandbox
    assert (found.enabled, found.network, found.hidden, found.writable) == (
        True,
        False,
        ["~/a", "c"],
        ["~/b"],
    )


@pytest.mark.parametrize(
    "line", ["enabled = false", "network = true", 'writable = ["~"]', 'pass_env = ["*"]']
)
def test_a_repository_cannot_loosen_the_sandbox(tmp_path, line):
    write(tmp_path, {".loopd.toml": f"[sandbox]\n{line}"})
    with pytest.raises(Refusal, match="can only tighten the sandbox"):
        load_config(tmp_path / "config.toml", tmp_path)
