<?xml version="1.0" encoding="utf-8"?>
<testsuite errors="0" failures="1" name="mypy" skips="0" tests="1" time="2.471">
  <testcase classname="mypy" file="mypy" line="1" name="mypy-py3_11-linux" time="2.471">
    <failure message="mypy produced messages">app.py:2: error: Incompatible return value type (got "str", expected "int")  [return-value]
app.py:4: note: Revealed type is "def (n: int) -&gt; int"
app.py:5: error: Unexpected keyword argument "m" for "double"  [call-arg]</failure>
  </testcase>
</testsuite>
