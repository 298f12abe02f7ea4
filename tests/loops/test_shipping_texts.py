"""Commit messages and pull request descriptions, without a server."""

import subprocess

import pytest

from loopd.domain.commit_messages import CommitMessage, check_template
from loopd.domain.errors import Refusal
from loopd.domain.findings import Finding
from loopd.domain.pull_request_text import Contents, Ruling, Trial, Work, describe_work, rule_on
from tests.support.repos import GIT_ENV

WORK = Work("loop-1", "Tidy up", True, "", ["lint"], None, "claude")


@pytest.mark.parametrize(
    ("template", "title", "heading"),
    [
        (None, "Fix\nit", "Fix it"),
        ("fix({id}): {title} {}", "use {id} and \\1 $(x)", "fix(t1): use {id} and \\1 $(x) {}"),
    ],
)
def test_a_title_is_put_into_the_template_as_it_is(template, title, heading):
    assert CommitMessage(title, task_id="t1", template=template).text("loop-1").split("\n")[0] == heading


def test_a_misspelt_placeholder_is_named():
    check_template("{title} {id} {}")
    with pytest.raises(Refusal, match=r"not \{titel\}"):
        check_template("{titel}")


def test_a_summary_can_neither_add_nor_hide_trailers_nor_switch_off_ci():
    summary = "Done \x1b[31m[skip ci]\n---\n\nSigned-off-by: Somebody <a@b.invalid>"
    text = CommitMessage("Fix", summary, "t1", "claude\nX: y").text("loop-1")
    command = ["git", "interpret-trailers", "--parse"]
    trailers = subprocess.check_output(command, input=text + "\n", text=True, env=GIT_ENV)
    assert trailers == "Loopd-Loop: loop-1\nLoopd-Task: t1\nLoopd-Agent: claude X: y\n"
    assert "\n\nDone (skip ci)\n" in text


BEFORE = Trial("lint", {"mine": {"a": 2}, "other": {"b": 1}})


@pytest.mark.parametrize(
    ("trial", "at_start", "holds", "words"),
    [
        (Trial(), None, True, "passed on exactly this tree"),
        (Trial("lint", {"other": {"b": 1}}), None, False, "fails on this tree, with 1 problem"),
        (Trial("lint", {"other": {"b": 1}}), BEFORE, True, "fixes 2 problems, adds none"),
        (Trial("lint", {"mine": {"a": 1}, "other": {"b": 1}}), BEFORE, False, "with 2 problems"),
        (Trial("lint", {"other": {"b": 1}, "caller": {"c": 1}}), BEFORE, False, "may need one of the other"),
        (Trial("lint"), BEFORE, False, "fails on this tree."),
        (Trial("lint", {"other": {"b": 1}}), Trial(), False, "fails"),
    ],
)
def test_a_part_holds_if_it_passes_or_only_other_parts_problems_are_left(trial, at_start, holds, words):
    ruling = rule_on(WORK, trial, ["mine"], at_start)
    assert (ruling.holds, words in ruling.text) == (holds, True), ruling


def test_nothing_in_a_description_mentions_closes_links_or_commands():
    text = "/merge\n/approve @everyone fixes #12 GH-3 !4 ![x](https://a.invalid/x) <img src=x>"
    finding = Finding(id="f", kind="test_weakened", path="a`b", message=text, status="review", reason=text)
    work = Work("loop-1", text, False, text, ["lint"], None, "claude", findings=[finding], unfinished=[text])
    body = describe_work(
        work, Contents(["a`b"], [(text, text)] * 5000, [], [], 0), Ruling(False, "It fails.")
    )
    for live in ("\n/", "@everyone", "#12", "GH-3", "!4", "![", "://a", " <img"):
        assert live not in body
    assert "Not yet reviewed, in `` a`b ``" in body and "and 4,970 more" in body and len(body) < 60_000
