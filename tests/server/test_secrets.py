import pytest

from loopd.domain.environments import Redactor, without_foreign_keys


@pytest.mark.parametrize(
    ("name", "value", "hidden"),
    [
        ("OPENAI_API_KEY", "made-up-key", True),
        ("HEROKU_INFERENCE_KEY", "made-up-key", True),
        ("AWS_SECRET_ACCESS_KEY", "/Made+Up/0123456789", True),
        ("PGPASSWORD", "made-up-1", True),
        ("POSTGRES_PASSWORD", "postgres", False),
        ("SSH_KEY", "/home/someone/key", False),
        ("TIKTOKEN_CACHE_DIR", "cache/tiktoken", False),
        ("TOKEN_LIMIT", "100000000", False),
    ],
)
def test_what_counts_as_a_secret(name, value, hidden):
    assert Redactor({name: value})(value) == (f"[{name}]" if hidden else value)


LOCAL = {"OPENAI_BASE_URL": "http://localhost:1", "OPENAI_API_KEY": "old"}
NEW_KEY = {"OPENAI_API_KEY": "new"}


@pytest.mark.parametrize(
    ("own", "offered", "taken"),
    [
        (LOCAL, NEW_KEY, False),
        (LOCAL, {"CODEX_API_KEY": "new"}, False),
        ({"OPENAI_API_KEY": "old"}, {"OPENAI_BASE_URL": "http://localhost:2"}, False),
        (LOCAL, LOCAL | NEW_KEY, True),
        (LOCAL, NEW_KEY | {"OPENAI_BASE_URL": "http://localhost:2"}, True),
        (LOCAL, {"ANTHROPIC_API_KEY": "new"}, True),
        ({"ANTHROPIC_API_KEY": "old"}, {"ANTHROPIC_AUTH_TOKEN": "new"}, True),
        ({}, LOCAL, True),
    ],
)
def test_a_key_is_not_paired_with_another_keys_host(own, offered, taken):
    assert without_foreign_keys(offered | {"EDITOR": "ed"}, own) == (offered if taken else {}) | {
        "EDITOR": "ed"
    }
