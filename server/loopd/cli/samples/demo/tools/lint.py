"""A tiny linter for Python 2 habits. Exits 1 while it finds any."""

import ast
import sys
from pathlib import Path


def problems(tree):
    """Each is (node, rule, message, what to write instead)."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Compare) and len(node.ops) == 1:
            other = node.comparators[0]
            better = {ast.Eq: "is", ast.NotEq: "is not"}.get(type(node.ops[0]))
            if better and isinstance(other, ast.Constant) and other.value is None:
                yield node, "L001", f"compare with `{better} None`", f"{ast.unparse(node.left)} {better} None"
        elif isinstance(node, ast.Constant) and node.kind == "u":
            yield node, "L002", "the `u` prefix does nothing", '"' + node.value + '"'
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
            empty = {"dict": "{}", "list": "[]"}.get(node.func.id)
            if empty and not node.args and not node.keywords:
                yield node, "L003", f"write `{empty}`", empty


if __name__ == "__main__":
    found = [
        f"{path}:{node.lineno}:{node.col_offset + 1}: {rule} {message}"
        for path in sorted(Path("library").rglob("*.py"))
        for node, rule, message, _ in problems(ast.parse(path.read_bytes()))
    ]
    print("\n".join(found) or "No problems.")
    sys.exit(bool(found))
