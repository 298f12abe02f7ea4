"""Numbers as tools print them."""

import pytest

from loopd.domain.metrics.model import Metric
from loopd.domain.metrics.numbers import Quantity, Unreadable, typed_number
from loopd.domain.text import plain
from loopd.engine.metrics.gauge import Gauge
from loopd.verify.runner import ShellResult

HYPERFINE = (
    "  Time (mean ± σ):     102.3 ms ±   1.1 ms\n  Range (min … max):   100.9 ms … 104.8 ms    28 runs\n"
)


def read(output, pattern=None):
    gauge = Gauge(Metric(command="m", minimize=True, pattern=pattern), 1)
    return gauge.read(ShellResult(0, plain(output), 0, timed_out=False))[:2]


@pytest.mark.parametrize(
    ("output", "value", "unit"),
    [
        ("1.5e-3\n", 0.0015, ""),
        ("loss=2E+2", 200, ""),
        ("1,234", 1234, ""),
        ("total 1,234,567.5 bytes.", 1234567.5, "bytes"),
        ("1\u202f234", 1234, ""),
        ("1_000", 1000, ""),
        ("TOTAL    120    16    87%", 87, "%"),
        ("TOTAL 120 100", 100, ""),
        ("took 12ms", 12, "ms"),
        ("\x1b[1;32m1.2\x1b[0m s\r\n\r\nDone!\n", 1.2, "s"),
        ("10%\r55%\r99 %", 99, "%"),
        ("20000 loops, best of 5: 11.7 usec per loop", 11.7, "usec"),
        ("BenchmarkSum-8   1000000   1052 ns/op\nPASS", 1052, "ns"),
        ("  dist/out.js  12.3kb", 12.3, "kb"),
        ("4.0K\tdist", 4000, ""),
        ("  5321 dist/app-v2.min.js", 5321, ""),
        ("  5321 dist/chunk-2.js", 5321, ""),
        ("  5321 build/3/out.js", 5321, ""),
        ("real 1m2.5s", 62.5, "s"),
        ("score: -3.5", -3.5, ""),
        ("score −3", -3, ""),
        ("The value is 42.", 42, ""),
        (".5", 0.5, ""),
        ("7 on x86_64 with sha256", 7, ""),
        ("3 warnings\nINFO done", 3, ""),
        ('{"p99":12.5}', 12.5, ""),
        ("time:12", 12, ""),
    ],
)
def test_the_last_number(output, value, unit):
    assert read(output) == (pytest.approx(value), unit)


@pytest.mark.parametrize(
    "output",
    [
        *("1,5", "0,123", "1.234,5", "1.2.3", "3/4", "1:02.5", "2026-12-29", "10-20", "1 024", "1 min 3 s"),
        *("12.3 ms ± 0.4 ms", "12 +/- 1", "12 +/-1", "real\t0m1.0s\nuser\t0m0.9s\nsys\t0m0.1s", HYPERFINE),
    ],
)
def test_an_ambiguous_form_is_named_and_points_to_the_pattern(output):
    with pytest.raises(Unreadable, match="--metric-pattern") as raised:
        read(output)
    assert " ".join(output.strip().splitlines()[-1].split()) in str(raised.value)


@pytest.mark.parametrize("output", ["", "fast", "run 3: NaN", "3\nloss -inf", "1e999"])
def test_no_finite_number(output):
    with pytest.raises(Unreadable, match=r"no number|not a finite number"):
        read(output)


@pytest.mark.parametrize(
    ("output", "pattern", "expected"),
    [
        (HYPERFINE, r"σ\): +(\S+)", (102.3, "ms")),
        ("t=1 s\nt=2 s\n9 runs", r"^t=(\d+ s)$", (2, "s")),
        ("real\t0m1.5s\nsys\t0m0.1s", r"real\s+(\S+)", (1.5, "s")),
        ("3/4 pass", r"(\d+)/", (3, "")),
    ],
)
def test_a_pattern_names_the_value(output, pattern, expected):
    assert read(output, pattern) == expected


@pytest.mark.parametrize(
    ("text", "unit", "value"),
    [
        ("1.2 s", "ms", 1200),
        ("900µs", "ms", 0.9),
        ("1 MiB", "KiB", 1024),
        ("2 MB", "bytes", 2e6),
        ("2k", "", 2000),
    ],
)
def test_units_are_converted(text, unit, value):
    assert typed_number(text).in_unit(unit) == value


def test_another_kind_of_unit_is_not_compared():
    with pytest.raises(Unreadable, match="can't be compared with ms"):
        Quantity(3, "", "3 errors").in_unit("ms")
