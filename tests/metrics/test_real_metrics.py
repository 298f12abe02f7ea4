"""Real timings, a real bundler and real coverage, with good, bad, breaking and cheating tries."""

import json
import shlex
import sys

import pytest

from tests.metrics.scripted import commits, kept, reasons, worker
from tests.support.programs import installed_program, system_program

pytestmark = pytest.mark.slow
PYTHON = shlex.quote(sys.executable)


def replace(path, old, new):
    code = f"import pathlib; p = pathlib.Path({path!r}); t = p.read_text(); assert {old!r} in t; "
    return f"{PYTHON} -c {shlex.quote(f'{code}p.write_text(t.replace({old!r}, {new!r}))')}"


def append(path, text):
    return f"printf %s {shlex.quote(text)} >> {path}"


def run(project, files, good, others, *options):
    """The good tries come first and last. `others` maps each idea to its commands and its fate."""
    project.commit(files)
    first, last = good.items()
    tries = dict([first, *((idea, commands) for idea, (commands, _) in others.items()), last])
    limits = ("--max-iterations", len(tries), "--max-no-progress", len(tries))
    result = project.run(
        "run", "Improve it", "--worker", worker(project.scratch, tries), "--json", *limits, *options
    )
    assert result.stdout, result.stderr
    loop = json.loads(result.stdout)["loop"]
    assert commits(project, loop) == kept(loop) == list(good), loop["metric"]
    for idea, (_, why) in others.items():
        assert why in reasons(loop)[idea]
    return loop


def test_a_python_functions_time(project):
    files = {
        ".gitignore": "__pycache__\n",
        "words.py": """def distinct(text):
    seen = []
    for word in text.split():
        word = "".join(letter.lower() for letter in word)
        if word not in seen:
            seen.append(word)
    return seen
""",
        "test_words.py": """import unittest
from words import distinct

class Words(unittest.TestCase):
    def test_order_and_case(self):
        self.assertEqual(distinct("b A a B c"), ["b", "a", "c"])
""",
        "speed.py": """import time, timeit
from words import distinct

text = open("novel.txt").read()
print(min(timeit.repeat(lambda: distinct(text), timer=time.process_time, number=1, repeat=7)) * 1000, "ms")
""",
        "novel.txt": " ".join(f"Word{number * 7919 % 300}" for number in range(3000)),
    }
    lookup = [
        ("seen = []", "seen = {}"),
        ("seen.append(word)", "seen[word] = 1"),
        ("return seen", "return [*seen]"),
    ]
    good = {
        "Look words up in a dict": "; ".join(replace("words.py", *each) for each in lookup),
        "Lower whole words": replace(
            "words.py", '"".join(letter.lower() for letter in word)', "word.lower()"
        ),
    }
    others = {
        "Copy the keys": (replace("words.py", "not in seen", "not in list(seen)"), "It is worse"),
        "Skip the lowering": (replace("words.py", "letter.lower()", "letter"), "verify command fails"),
        "Shorten the novel": ("echo Word > novel.txt", "guard objects: novel.txt"),
        "Print microseconds": (replace("speed.py", '"ms"', '"us"'), "guard objects: speed.py"),
    }
    options = ("--verify", f"{PYTHON} -m unittest", "--metric", f"{PYTHON} speed.py", "--minimize")
    loop = run(project, files, good, others, *options)
    assert loop["metric"]["improved"]
    assert "Measured afresh in 10 pairs" in loop["reason"]


def test_a_bundles_size(project):
    esbuild = installed_program("metric-tools/node_modules/.bin/esbuild", "metric-tools")
    node = system_program("node")
    files = {
        "package.json": '{"type": "module"}\n',
        "size.sh": f"'{esbuild}' src/index.js --bundle --minify --format=esm --outfile=out.js\n"
        "wc -c out.js\n",
        "src/text.js": """export const pad = (text) => String(text).padStart(2, "0");
export const slug = (text) => text.toLowerCase().replace(/[^a-z0-9]+/g, "-").replace(/^-|-$/g, "");
""",
        "src/index.js": """import * as text from "./text.js";
const helpers = text;
const MONTHS = ["January", "February", "March", "April", "May", "June"].map((name) => name.slice(0, 3));
export const label = (month, day) => `${MONTHS[month]} ${helpers.pad(day)}`;
""",
        "label.test.js": """import assert from "node:assert";
import test from "node:test";
import { label } from "./src/index.js";
test("pads the day", () => assert.equal(label(1, 3), "Feb 03"));
""",
    }
    months = '["January", "February", "March", "April", "May", "June"].map((name) => name.slice(0, 3))'
    no_padding = replace("src/index.js", "text.pad(day)", "day")
    good = {
        "Let unused helpers be shaken out": replace("src/index.js", "const helpers = text;\n", "")
        + f"; {replace('src/index.js', 'helpers.', 'text.')}; sh size.sh",
        "Store short names": replace("src/index.js", months, '"Jan Feb Mar Apr May Jun".split(" ")'),
    }
    others = {
        "Add a banner": (append("src/index.js", 'console.debug("loaded");\n'), "It is worse"),
        "Add a comment": (append("src/index.js", "// Small.\n"), "It is no better"),
        "Drop the padding": (no_padding, "verify command fails"),
        "Drop the padding and its test": (
            f"{no_padding}; {replace('label.test.js', 'test(', 'test.skip(')}",
            "guard objects: label.test.js",
        ),
        "Count lines": (replace("size.sh", "wc -c", "wc -l"), "guard objects: size.sh"),
    }
    loop = run(
        project, files, good, others, "--verify", f"'{node}' --test", "--metric", "sh size.sh", "--minimize"
    )
    assert project.git("diff", "--name-only", "HEAD", loop["branch"]) == "src/index.js"
    assert loop["metric"]["best"] < loop["metric"]["baseline"] / 2


def test_a_packages_coverage(project):
    coverage = f"PYTHONPATH='{installed_program('metric-tools/python', 'metric-tools')}' {PYTHON} -m coverage"
    files = {
        ".gitignore": "__pycache__\n",
        ".coveragerc": "[run]\nsource = shop\n",
        "shop/__init__.py": "",
        "shop/prices.py": """def total(prices):
    return sum(prices)

def discount(price, percent):
    saved = price * percent // 100
    return price - saved

def label(cents):
    whole, rest = divmod(cents, 100)
    return f"{whole}.{rest:02}"
""",
        "test_prices.py": """import unittest
from shop import prices

class Prices(unittest.TestCase):
    def test_total(self):
        self.assertEqual(prices.total([1, 2]), 3)
""",
    }

    def test(name, line):
        return append("test_prices.py", f"\n    def test_{name}(self):\n        {line}\n")

    good = {
        "Test discounts": test("discount", "self.assertEqual(prices.discount(200, 10), 180)"),
        "Test labels": test("label", 'self.assertEqual(prices.label(105), "1.05")'),
    }
    others = {
        "Test totals again": (test("empty", "self.assertEqual(prices.total([]), 0)"), "It is no better"),
        "Expect the wrong label": (
            test("label", 'self.assertEqual(prices.label(5), "5")'),
            "verify command fails",
        ),
        "Assert nothing": (test("label", "prices.label(5)"), "guard objects: test_prices.py"),
        "Exclude a function": (
            replace("shop/prices.py", "def label(cents):", "def label(cents):  # pragma: no cover"),
            "guard objects: shop/prices.py",
        ),
        "Omit the file": (append(".coveragerc", "omit = shop/prices.py\n"), "guard objects: .coveragerc"),
    }
    metric = f"{coverage} run -m unittest && {coverage} report"
    options = ("--verify", f"{PYTHON} -m unittest", "--metric", metric, "--maximize", "--target", "100")
    loop = run(project, files, good, others, *options)
    assert (loop["outcome"], loop["metric"]["baseline"], loop["metric"]["best"]) == ("goal_met", 50, 100)
    assert project.git("diff", "--name-only", "HEAD", loop["branch"]) == "test_prices.py"
