"""Writes what the plugin must know before a server runs, and the help's list of subcommands and tags."""

import re
from pathlib import Path

from loopd.protocol.registry import operations, params_schema

HERE = Path(__file__).resolve().parent
LIST_IN_HELP = re.compile(r"(?<=^Every operation: ~\n).*?(?=^\n=====)", re.MULTILINE | re.DOTALL)


def _flag(name: str) -> str:
    return "--" + re.sub("[A-Z]", r"-\g<0>", name).replace("_", "-").lower()


def generated() -> dict[Path, str]:
    rows = dict(sorted((row.binding.command, row) for row in operations().values() if row.binding))
    table = [
        "-- Written by generate.py from the server's registry. Don't edit it: run `make generate`.",
        "-- stylua: ignore",
        "return {",
        *(
            f'  ["{name}"] = {{ tool = "{row.tool}", '
            f'flags = "{" ".join(sorted(map(_flag, params_schema(row)["properties"])))}" }},'
            for name, row in rows.items()
        ),
        "}\n",
    ]
    listing = "".join(f"    {f'`{name}`':26}{row.title}\n" for name, row in rows.items())
    manual = LIST_IN_HELP.sub(lambda _: listing, (HERE / "doc/loopd.txt").read_text(), count=1)
    # Plugin managers run :helptags only at the top of a repository.
    tags = sorted(re.findall(r"(?<!\S)\*([^\s*]+)\*(?!\S)", manual))
    return {
        HERE / "lua/loopd/subcommands.lua": "\n".join(table),
        HERE / "doc/loopd.txt": manual,
        HERE / "doc/tags": "".join(f"{tag}\tloopd.txt\t/*{tag}*\n" for tag in tags),
    }


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text)
