"""Stands in for a model: it fixes the files named, and proposes a rule when it is asked for one."""

import json
import os
import subprocess
import sys
from pathlib import Path

from codemod import rewrite

RULE = """\
rule: {kind: string_start, regex: ^u, pattern: $START}
transform: {QUOTE: 'substring($START, startChar=1)'}
fix: $QUOTE
"""

if os.environ["LOOPD_ROLE"] == "rule_writer":
    subprocess.run(["loopd", "call", "propose_rule", json.dumps({"rule": RULE})], check=True)
for name in sys.argv[1:]:
    rewrite(Path(name))
    print("rewrote", name)
