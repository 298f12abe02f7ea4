import asyncio

import pytest

from loopd.agents.contract import Agent, AgentError
from loopd.agents.resolve import resolve_agent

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
