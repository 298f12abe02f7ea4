"""A worker's last words become a summary, with its assumptions and follow-ups."""

import pytest

from loopd.domain.summaries import LONGEST_SUMMARY, account_of, summary_of


@pytest.mark.parametrize(
    ("said", "body", "assumptions", "follow_ups"),
    [
        ("Added the parser.", "Added the parser.", [], []),
        ("Done.\nAssumption: K is 1000.\nFollow-up: document it.", "Done.", ["K is 1000."], ["document it."]),
        (
            "Parsed sizes. I assumed K means 1000. All pass.",
            "Parsed sizes. All pass.",
            ["I assumed K means 1000."],
            [],
        ),
        ("I’m assuming UTC.", "", ["I’m assuming UTC."], []),
        ("- **Assumption:** UTC\r\n- **Follow-up**: leap seconds", "", ["UTC"], ["leap seconds"]),
        (
            "Done.\n\n## Assumptions\n\n- UTC\n- No DST,\n  ever\n\n## Next steps\n1. Ship\n\nAll pass.",
            "Done.\n\nAll pass.",
            ["UTC", "No DST, ever"],
            ["Ship"],
        ),
        (
            "Assumption: whoever calls this has really made sure that the list is\nnever empty.\nRenamed.",
            "Renamed.",
            ["whoever calls this has really made sure that the list is never empty."],
            [],
        ),
        ("Done.\nAssumptions: none.\nFollow-ups:\n- N/A", "Done.", [], []),
        ("Assumption: no file is empty", "", ["no file is empty"], []),
        ("The old code assumed ASCII.", "The old code assumed ASCII.", [], []),
        ("Follow up requests are now cached.", "Follow up requests are now cached.", [], []),
    ],
)
def test_remarks_are_found_as_agents_write_them(said, body, assumptions, follow_ups):
    assert account_of(summary_of(said, is_output=False)) == (body, assumptions, follow_ups)


def test_a_long_message_keeps_its_start_and_its_remarks():
    said = "# Summary\nRewrote the parser.\n" + "A detail of it.\n" * 400 + "I assumed K means 1000.\nBye."
    summary = summary_of(said, is_output=False)
    assert len(summary) <= LONGEST_SUMMARY
    assert summary.startswith("Rewrote the parser.\n")
    assert summary.endswith("A detail of it.…\n\nAssumption: I assumed K means 1000.")


def test_a_commands_summary_is_its_last_lines_without_tool_results():
    lines = [
        "Assumption: tabs",
        *(f"\x1b[32mstep {n}\x1b[0m" for n in range(100)),
        '{"ok": true, "task": {}}',
    ]
    summary = summary_of("\n".join(lines), is_output=True)
    assert summary.splitlines() == [*(f"step {n}" for n in range(80, 100)), "", "Assumption: tabs"]


@pytest.mark.parametrize("is_output", [False, True])
@pytest.mark.parametrize(
    "said", ["x" * 9000, "Assumption: " + "y " * 4000, "".join(f"Follow-up: {n}\n" for n in range(900))]
)
def test_no_summary_is_too_long_or_empty(said, is_output):
    assert 400 < len(summary_of(said, is_output=is_output)) <= LONGEST_SUMMARY
