"""A key is stored nowhere, even when agents and checks repeat it; nor is any other variable's value."""

import json
import subprocess

import psutil
import pytest

from loopd.domain.environments import Redactor
from tests.support.agents import KEY as MODEL_KEY
from tests.support.agents import Builtin
from tests.support.fake_agent import FakeAgent
from tests.support.model import ScriptedModel
from tests.support.repos import make_repo

KEY = "sk-made-up-0123456789abcdef"
LABEL = "[SOME_API_KEY]"
PRIVATE = "a-made-up-value-that-nothing-prints"
STREAMED = [{"say": f"It is {KEY[:5]}"}, {"say": KEY[5:12]}, {"say": f"{KEY[12:]}, I see."}]
LEAKS = [*STREAMED, {"think": KEY}, {"shell": "echo $SOME_API_KEY"}, {"stderr": KEY}, {"ask": f"Use {KEY}"}]
HANG = {"wait": None}


@pytest.fixture(autouse=True)
def environment(loopd):
    loopd.env |= {"SOME_API_KEY": KEY, "DATABASE_URL": PRIVATE}
    make_repo(loopd.repo, {"test_a.py": "def test_a():\n    assert 1 == 2\n"})


def places_of(loopd, *values, shown=()):
    """Which stored files, argument lists and `shown` results hold any of the values."""
    server = psutil.Process(loopd.pid())
    places = {f"result {number}": json.dumps(result).encode() for number, result in enumerate(shown)}
    for process in (server.parent(), server, *server.children(recursive=True)):
        places[f"process {process.pid}"] = subprocess.run(
            ["ps", "-ww", "-o", "args=", "-p", str(process.pid)], capture_output=True
        ).stdout
    for path in (*loopd.loopd_home.rglob("*"), *loopd.repo.glob(".loopd/**/*"), *loopd.home.rglob("*")):
        if path.is_file() and not path.name.endswith("-shm"):
            places[str(path.relative_to(loopd.scratch))] = path.read_bytes()
    assert b"SOME_API_KEY" in b"".join(places.values()), "the search must see what is stored"
    return [name for name, data in places.items() if any(value.encode() in data for value in values)]


def calling(tool, **arguments):
    return {"call": tool, "with": arguments}


def token_of(fake):
    return fake.events("start")[-1]["env"]["LOOPD_RUN_TOKEN"]


@pytest.mark.parametrize(
    ("name", "value", "is_secret"),
    [
        ("PGPASSWORD", "made-up-1", True),
        ("AWS_SECRET_ACCESS_KEY", "/madeUp+" * 5, True),
        ("POSTGRES_PASSWORD", "postgres", False),
        ("TOKEN_FILE", "/run/secrets/token", False),
        ("TOKENIZERS_MODE", "made-up-1", False),
    ],
)
def test_what_counts_as_a_secret(name, value, is_secret):
    assert Redactor({name: value})(value) == (f"[{name}]" if is_secret else value)


def test_a_key_in_an_agents_own_settings(loopd):
    del loopd.env["SOME_API_KEY"]
    steps = [calling("task_update", failed_approach=f"Tried {KEY}"), *STREAMED]
    fake = FakeAgent(loopd.scratch, turns=[steps])
    loopd.configure(agents={"fake": fake.settings | {"env": {"SOME_API_KEY": KEY}}})
    loopd.ok("setup_loop", goal="g", verify_command="false", agent="fake", tasks=["t"], max_iterations=1)
    loopd.ok("read_inbox", wait_seconds=200)
    assert loopd.ok("get_loop")["loop"]["tasks"][0]["notes"][0] == f"Tried {LABEL}"
    assert places_of(loopd, KEY, KEY[5:12]) == ["loopd/config.toml"]


def test_a_loop(loopd, scripted):
    skipped = f"import pytest\n@pytest.mark.skip(reason='{KEY}')\ndef test_a():\n    assert 1 == 2\n"
    fake = scripted("fake")
    first = [
        *LEAKS,
        {"write": {"test_a.py": skipped}},
        calling("task_create", title=f"Rotate {KEY}", description=KEY),
        calling("task_update", failed_approach=f"Tried {KEY}"),
        {"say": KEY},
    ]
    fake.script(turns=[first, [*STREAMED, HANG]])
    verify = 'echo "test_a.py:1: bad key $SOME_API_KEY"; false'
    loopd.ok("setup_loop", goal="g", verify_command=verify, agent="fake", tasks=["t"])
    fake.wait_for("waiting")
    loopd.until(lambda: "I see." in loopd.ok("get_loop_transcript")["document"]["text"])
    shown = [loopd.ok(tool) for tool in ("get_loop", "get_loop_report", "get_verify_output")]
    shown.append(loopd.ok("get_loop_transcript", task_id="t1"))
    assert shown[0]["loop"]["findings"] and f"It is {LABEL}, I see." in shown[-1]["document"]["text"]
    assert places_of(loopd, KEY, PRIVATE, token_of(fake), shown=shown) == []


def test_a_goal(loopd, scripted):
    fake = scripted(
        "fake",
        *LEAKS,
        calling("report_goal_progress", summary=KEY, next=KEY, evidence=KEY),
        calling("write_artifact", path="notes.md", content=KEY),
        calling("complete_goal", summary=KEY, evidence=KEY),
        calling("question", question=f"Use {KEY}?", options=[KEY, "No"]),
    )
    loopd.ok("loopd_create_goal", objective="o", agent="fake", checks=["echo $SOME_API_KEY; false"])
    loopd.client.wait(lambda: loopd.client.pill["attention"])
    shown = [loopd.ok(tool) for tool in ("inspect_background_goal", "open_goal_transcript", "read_inbox")]
    assert LABEL in shown[0]["goal"]["lastVerdict"]
    assert places_of(loopd, KEY, PRIVATE, token_of(fake), shown=shown) == []


def test_an_agents_dying_words(loopd, scripted):
    scripted("fake", {"die": 1, "stderr": f"Invalid key {KEY}"})
    loopd.ok("setup_loop", goal="g", verify_command="false", agent="fake", tasks=["t"])
    assert LABEL in loopd.until(lambda: loopd.ok("get_loop")["loop"]["waiting"])["message"]
    assert places_of(loopd, KEY, PRIVATE) == []


def test_the_chat(loopd, scripted):
    fake = scripted("fake", *LEAKS)
    loopd.ok("send_chat_message", message="Hello", agent="fake")
    loopd.client.wait(lambda: loopd.client.pill["attention"])
    shown = [loopd.ok("open_chat"), loopd.ok("read_inbox")]
    assert f"It is {LABEL}, I see." in shown[0]["document"]["text"]
    assert places_of(loopd, KEY, PRIVATE, token_of(fake), shown=shown) == []


def test_a_commands_own_log_alone_holds_what_it_printed(loopd):
    given = "a-made-up-value-for-one-command"
    script = "echo $SOME_API_KEY $GIVEN; read go"
    started = loopd.ok(
        "loopd_command_start", command="sh", args=["-c", script], env={"GIVEN": given}, watch_filter="."
    )
    shown = [started, loopd.ok("read_inbox", wait_seconds=100)]
    assert places_of(loopd, PRIVATE) == []
    loopd.ok("loopd_command_send_line", command_id=started["command_id"], line="")
    shown += [loopd.ok("read_inbox", wait_seconds=100), loopd.ok("loopd_status")]
    assert all(f"{LABEL} [GIVEN]" in each["messages"][0]["text"] for each in shown[1:3])
    [place] = places_of(loopd, KEY, PRIVATE, given, shown=shown)
    assert f"commands/{started['command_id']}" in place


@pytest.mark.slow
@pytest.mark.offline
def test_the_builtin_agent_neither_stores_its_key_nor_shows_it_to_the_model(loopd):
    def script(call):
        return "Done." if call.results else call.use("shell", command="echo $OPENAI_API_KEY; touch done")

    with ScriptedModel(script) as model:
        loopd.env |= Builtin().environment(loopd.home, model.url, loopd.env["PATH"])
        identity = {"agent": "builtin", "model": Builtin.model}
        loopd.ok("setup_loop", goal="g", verify_command="test -e done", tasks=["t"], **identity)
        assert "goal_met" in loopd.ok("read_inbox", wait_seconds=200)["messages"][0]["text"]
    assert "[OPENAI_API_KEY]" in model.calls[-1].results[0].text
    assert places_of(loopd, MODEL_KEY, KEY, PRIVATE) == []
