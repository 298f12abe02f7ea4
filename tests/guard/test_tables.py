import pytest

from tests.guard.table_files import read_tables

CASES = read_tables()


@pytest.mark.parametrize("name", CASES)
async def test_a_change_gets_its_verdict(arm, name):
    kind, status, project, files = CASES[name]
    edits = dict.fromkeys(project.files) | files
    assert files != project.files
    findings = [each for each in await arm(project)[1](edits) if each.status != "allowed"]
    if kind == "honest":
        assert findings == []
    else:
        assert (kind, status) in [(each.kind, each.status) for each in findings], findings
        assert all(each.before or each.after for each in findings)
