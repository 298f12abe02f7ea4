<?xml version="1.0" encoding="utf-8"?><testsuites name="pytest tests"><testsuite name="pytest" errors="1" failures="4" skipped="0" tests="6" time="0.124" timestamp="2026-12-25T12:57:08.907768+00:00" hostname="host"><testcase classname="my café.test_more" name="test_zero" time="0.001"><failure message="assert 1 == 2">my café/test_more.py:2: in test_zero
    assert 1 == 2
E   assert 1 == 2</failure></testcase><testcase classname="tests.test_calc" name="test_passes" time="0.001" /><testcase classname="tests.test_calc" name="test_zero" time="0.001"><failure message="ZeroDivisionError: division by zero">tests/test_calc.py:8: in test_zero
    divide(1, 0)
calc.py:6: in divide
    return a / b
           ^^^^^
E   ZeroDivisionError: division by zero</failure></testcase><testcase classname="tests.test_calc.TestSums" name="test_text[a - b]" time="0.005"><failure message="AssertionError: assert 'a - b' == ''&#10;  &#10;  + a - b">tests/test_calc.py:13: in test_text
    assert text == ""
E   AssertionError: assert 'a - b' == ''
E     
E     + a - b</failure></testcase><testcase classname="tests.test_calc.TestSums" name="test_text[c::d]" time="0.001"><failure message="AssertionError: assert 'c::d' == ''&#10;  &#10;  + c::d">tests/test_calc.py:13: in test_text
    assert text == ""
E   AssertionError: assert 'c::d' == ''
E     
E     + c::d</failure></testcase><testcase classname="tests.test_calc" name="test_fixture" time="0.000"><error message="failed on setup with &quot;RuntimeError: no database&quot;">tests/test_calc.py:17: in broken
    raise RuntimeError("no database")
E   RuntimeError: no database</error></testcase></testsuite></testsuites>