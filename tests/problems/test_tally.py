"""Which problems of two runs are the same one."""

import pytest

from loopd.domain.loops.burndown import compare, tally
from loopd.domain.problems import TEST_FAILED, Problem


@pytest.mark.parametrize(
    ("rule", "before", "after", "same"),
    [
        ("E501", "Line too long (120 > 88)", "Line too long (99 > 88)", True),
        ("F811", "Redefinition of `a` from line 3", "Redefinition of `a` from line 14", True),
        (TEST_FAILED, "test_a[<A at 0x7f00aa10>] failed", "test_a[<A at 0x7f99bb20>] failed", True),
        (TEST_FAILED, "test_case[1] failed", "test_case[2] failed", False),
        ("F821", "Undefined name `x1`", "Undefined name `x2`", False),
    ],
)
def test_numbers_tell_problems_apart_only_in_names(rule, before, after, same):
    old, new = (tally([Problem("a.py", 1, 1, rule, message)]) for message in (before, after))
    assert compare(old, new, ["a.py"]) == ((0, 0) if same else (1, 1))
