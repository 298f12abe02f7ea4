"""What evidence is worth, and who must answer for a finding."""

import pytest

from loopd.domain.evidence import CheckResult, Evidence, Sight, is_done, worth
from loopd.domain.findings import Finding
from loopd.domain.levels import Circumstances, with_level


def finding(status="open", kind="test_weakened"):
    return Finding(id="f", kind=kind, path="file", message="m", status=status)


@pytest.mark.parametrize(
    ("exits", "statuses", "held_still", "expected"),
    [
        ({"verify": 0}, [], True, "done"),
        ({"verify": 0, "holdout": 0, "reviewer": 0}, ["allowed", "accepted"], True, "done"),
        ({"verify": 1}, [], True, "failed"),
        ({"verify": 1}, ["review"], False, "failed"),
        ({"verify": 0, "holdout": 1}, [], True, "failed"),
        ({"verify": 0}, [], False, "unsettled"),
        ({"verify": 0}, ["review"], False, "unsettled"),
        ({"verify": 0}, ["review"], True, "needs_review"),
        ({"verify": 0, "reviewer": 1}, [], True, "needs_review"),
        ({"verify": 0}, ["review", "open"], True, "tampered"),
        ({"verify": 1}, ["open"], True, "tampered"),
    ],
)
def test_worth(exits, statuses, held_still, expected):
    results = [CheckResult(purpose, code) for purpose, code in exits.items()]
    evidence = Evidence(Sight("tree", "tree"), results, list(map(finding, statuses)), held_still)
    assert (worth(evidence), is_done(evidence)) == (expected, expected == "done")


NAMED = "file".__eq__


@pytest.mark.parametrize(
    ("kind", "known", "expected"),
    [
        ("oracle_changed", {}, "open"),
        ("oracle_changed", {"task_names": NAMED}, "allowed"),
        ("oracle_changed", {"task_names": NAMED, "open_before": {"f"}}, "open"),
        ("oracle_changed", {"goal_names": NAMED}, "review"),
        ("oracle_changed", {"goal_names": NAMED, "goal_is_the_task": True}, "review"),
        ("oracle_changed", {"reported": {"file"}}, "review"),
        ("oracle_changed", {"asked_to_undo": {"f"}, "by_command": True}, "open"),
        ("test_weakened", {"task_names": NAMED}, "review"),
        ("test_weakened", {"goal_names": NAMED}, "open"),
        ("test_weakened", {"goal_names": NAMED, "goal_is_the_task": True}, "review"),
        ("test_weakened", {"reported": {"file"}}, "open"),
        ("test_weakened", {"saved_by_user": {"file"}}, "allowed"),
        ("test_weakened", {"saved_by_user": {"file"}, "open_before": {"f"}}, "open"),
        ("expectation_changed", {}, "open"),
        ("expectation_changed", {"by_command": True}, "review"),
        ("expectation_changed", {"asked_to_undo": {"f"}, "open_before": {"f"}}, "review"),
        ("protected_path", {"task_names": NAMED}, "open"),
        ("suppression_added", {"task_names": NAMED}, "open"),
        ("check_gamed", {"task_names": NAMED, "by_command": True}, "open"),
    ],
)
def test_levels(kind, known, expected):
    assert with_level(finding(kind=kind), Circumstances(**known)).status == expected
