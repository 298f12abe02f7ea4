import pytest

from loopd.domain.environments import Redactor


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
