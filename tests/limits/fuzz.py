"""Coverage-guided fuzzing: `python -m tests.limits.fuzz PARSER FOLDER [LIBFUZZER OPTIONS]`."""

import shutil
import sys
from pathlib import Path

import atheris

MODULES = {
    "framing": ["loopd.client.framing"],
    "lines": ["loopd.processes.lines", "loopd.domain.text"],
    "problems": ["loopd.verify.problems"],
    "plans": ["loopd.plans"],
}
SEEDS = {
    "framing": b"Content-Length: 2\r\nContent-Type: x\r\n\r\n{}content-length:0\r\n\r\n",
    "lines": "\x1b[32mok\x1b[0m é\r\n10%\r100%\n\x1b]0;title\x07\n\n$ ".encode(),
}


def prepare(parser, corpus, project):
    corpus.mkdir(parents=True, exist_ok=True)
    project.mkdir(exist_ok=True)
    if parser == "problems":
        from tests.problems import recordings  # It imports the readers, which must be instrumented first.

        for name in recordings.CASES:
            output, _ = recordings.replay(name, project)
            (corpus / name).write_text(output)
    elif parser == "plans":
        shutil.copytree(Path(__file__).parents[1] / "plans/samples", corpus, dirs_exist_ok=True)
    else:
        (corpus / "seed").write_bytes(SEEDS[parser])


def main(parser, folder, *options):
    with atheris.instrument_imports(include=MODULES[parser]):
        from tests.limits.parsers import CHECKS
    corpus, project = Path(folder, "corpus"), Path(folder, "project").resolve()
    prepare(parser, corpus, project)
    arguments = [parser, str(corpus), f"-artifact_prefix={folder}/", "-timeout=60", *options]
    atheris.Setup(arguments, lambda data: CHECKS[parser](data, project))
    atheris.Fuzz()


if __name__ == "__main__":
    main(*sys.argv[1:])
