import asyncio

import pytest

from loopd.agents.contract import Agent, AgentError
from loopd.agents.exec_faults import fault_of_exit
from loopd.agents.resolve import resolve_agent
from loopd.domain.agents import AgentSettings
from loopd.domain.turns import Fault

FILES = [
    "plain.py",
    "two words.py",
    'it\'s "é".py',
    "$(touch pwned)`touch pwned`",
    "-rf",
    "a\\1",
    "{files}",
    "*",
]


def worker(line):
    return resolve_agent(None, worker=line, configured={}, env={})


async def test_each_turn_is_a_process_with_the_prompt_on_its_input(bench):
    bench.env["LOOPD_TASK_ID"] = "t1"
    agent = Agent(
        "mod", ["sh", "-c", 'cat; echo " $LOOPD_TASK_ID $FLAG $PWD" >&2; exit 3'], "exec", env={"FLAG": "on"}
    )
    session = await bench.start(agent)
    for prompt in ("first", "second é"):
        result = await session.prompt(prompt)
        assert (result.status, result.exit_code, result.text) == (
            "finished",
            3,
            f"{prompt} t1 on {bench.cwd}",
        )
    assert bench.heard.text("output").count("t1 on") == 2


@pytest.mark.parametrize(
    "line",
    [
        r"printf '%s\n' {files}",
        r"printf '%s\n' '{files}'",
        r"""sh -c 'printf "%s\n" {files}'""",
        r"""sh -c "printf '%s\n' {files};" """,
        r"list() { printf '%s\n' {files}; }; list",
        r'''printf "%s\n" "{files}"''',
        r""": "it's" \' '\'; printf '%s\n' {files}""",
    ],
)
async def test_every_file_is_one_harmless_word(bench, line):
    result = await (await bench.start(worker(line), files=FILES)).prompt("")
    assert result.text.splitlines() == [f"./{name}" if name == "-rf" else name for name in FILES]
    assert not list(bench.cwd.iterdir())


async def test_files_within_a_string_leave_it_one_word(bench):
    session = await bench.start(worker("printf '[%s]' \"Fix {files}.\""), files=["a.py", "b c.py"])
    assert (await session.prompt("")).text == "[Fix a.py 'b c.py'.]"


@pytest.mark.parametrize(
    "line", ['echo "$(echo {files})"', "cat <<END\n{files}\nEND", "# it's\necho {files}"]
)
async def test_a_name_is_never_run_wherever_it_lands(bench, line):
    await (await bench.start(worker(line), files=FILES)).prompt("")
    assert not list(bench.cwd.iterdir())


@pytest.mark.parametrize(
    ("line", "ending"),
    [("echo deaf", "deaf"), ("seq 200000", "200000"), ("seq 200000; wc -c", "2000000"), ("cat", "xxx")],
)
async def test_a_large_prompt_never_deadlocks(bench, line, ending):
    result = await (await bench.start(worker(line))).prompt("x" * 2_000_000)
    assert result.exit_code == 0
    assert result.text.endswith(ending)
    assert len(result.text) <= 4000


async def test_output_that_is_not_text_is_kept_readable(bench):
    result = await (await bench.start(worker(r"printf '\033[31mred\033[0m \377'"))).prompt("")
    assert result.text == "red \ufffd"


async def test_the_command_is_started_under_the_prefix(bench):
    session = await bench.start(worker("echo $WRAPPED"), prefix=["env", "WRAPPED=yes"])
    assert (await session.prompt("")).text == "yes"


async def test_leftovers_end_with_the_turn(bench):
    result = await (await bench.start(worker("sleep 987 & echo left"))).prompt("")
    assert (result.text, bench.command_lines()) == ("left", [])


@pytest.mark.parametrize(
    "agent", [worker("no-such-program"), worker("/dev/null"), Agent("gone", ["no-such-program"], "exec")]
)
async def test_a_command_that_cannot_run_is_unavailable(bench, agent):
    fault = (await (await bench.start(agent)).prompt("")).fault
    assert fault.kind == "unavailable"
    assert (agent.worker or agent.command[0]) in fault.message


@pytest.mark.parametrize(
    ("line", "code", "output", "kind", "wait"),
    [
        ("./mine", 75, "", "rate_limit", None),
        ("./mine", 75, "Busy. Try again in 90s", "rate_limit", 90),
        ("./wrapper", 1, "You've hit your limit · resets in 2h", "rate_limit", 7200),
        ("codex exec", 1, "ERROR: You\u2019ve hit your usage limit.\ntokens used\n12", "rate_limit", None),
        ("claude -p", 1, "API Error: 529 Overloaded", "outage", None),
        ("cd x && ~/bin/claude -p", 1, "API Error: Unable to connect to API", "outage", None),
        ("claude -p", 1, "Not logged in · Please run /login", "auth", None),
        ("gemini -y", 1, "TerminalQuotaError: Your quota will reset after 1h", "rate_limit", 3600),
        ("claude -p", 0, "You've hit your limit", None, None),
        ("claude -p", 1, "I could not fix the rate limit test.", None, None),
        ("claude -p", 1, "You've hit your limit\n" + "more\n" * 10, None, None),
        ("./mine", 1, "Error: rate limit test failed with status 503", None, None),
    ],
)
def test_a_limit_is_told_from_a_failure(line, code, output, kind, wait):
    fault = fault_of_exit(worker(line), code, output, None)
    assert (fault and fault.kind, fault and fault.retry_after) == (kind, wait)


@pytest.mark.parametrize(
    ("words", "status"), [("Out of Tokens, retry in 5m", "failed"), ("Oops", "finished")]
)
async def test_an_agents_own_pattern_marks_a_limit(bench, words, status):
    command = ["sh", "-c", f"echo '{words}'; exit 1"]
    configured = {"mine": AgentSettings(command=command, protocol="exec", rate_limit_pattern="out of tok")}
    agent = resolve_agent("mine", worker=None, configured=configured, env=bench.env)
    result = await (await bench.start(agent)).prompt("")
    assert result.status == status
    assert result.fault in (None, Fault(kind="rate_limit", message=words, retry_after=300))


@pytest.mark.parametrize("started", [True, False])
async def test_cancel_ends_the_turn_however_early(bench, started):
    session = await bench.start(worker("echo ready; sleep 987"))
    turn = asyncio.create_task(session.prompt(""))
    await bench.heard.until(lambda: not started or bench.heard.entries)
    await session.cancel()
    assert ((await turn).status, bench.command_lines()) == ("cancelled", [])


async def test_there_is_nothing_to_switch_or_compact(bench):
    session = await bench.start(worker("true"))
    assert not await session.compact()
    with pytest.raises(AgentError, match="plain command"):
        await session.switch(model="a/b")
