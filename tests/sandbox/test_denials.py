"""What a user is told when the sandbox stops a real command."""

import pytest

from tests.support.repos import make_repo, write

OPEN = 'To open it, add "{}" to `sandbox.writable` in your config.toml.'.format
CASES = [
    ("echo x > ~/notes/a.txt", f"The sandbox keeps ~/notes/a.txt read-only. {OPEN('~/notes')}"),
    ("mkdir ~/.cache/tool", f"The sandbox keeps ~/.cache/tool read-only. {OPEN('~/.cache/tool')}"),
    ("touch ~/.toolrc", f"The sandbox keeps ~/.toolrc read-only. {OPEN('~/.toolrc')}"),
    ("python -c \"open('data/a b.csv', 'w')\"", f"The sandbox keeps data/a b.csv read-only. {OPEN('data')}"),
    ("rm .env", f"The sandbox keeps .env read-only. {OPEN('.env')}"),
    ("cat ~/.aws/config", f"The sandbox hides ~/.aws/config. {OPEN('~/.aws')}"),
    ("cat ~/exams/a.txt", 'The sandbox hides ~/exams/a.txt, because `sandbox.hidden` has "~/exams".'),
    ("cat ~/state/events.db", "The sandbox hides Loopd's own files, such as ~/state/events.db."),
    ("echo x > spec.txt", "The sandbox keeps spec.txt read-only, because `protect` names it."),
    (
        "python -c \"import os; os.environ['DATABASE_URL']\"",
        'The sandbox withholds DATABASE_URL. To pass it on, add "DATABASE_URL" to `sandbox.pass_env`.',
    ),
    # These fail outside the sandbox too.
    ("cat ~/.aws/missing", None),
    ("cat missing.txt", None),
    ("no-such-program", None),
    ("python -c \"import os; os.environ['NEVER_SET']\"", None),
    ("echo \"AssertionError: expected 'Read-only file system' in a.py\"; false", None),
    ('echo "warning: $HOME/.cache/tool: Read-only file system"; false', None),
]


@pytest.mark.parametrize(("command", "message"), CASES)
def test_the_message_names_the_path_and_the_setting(box, command, message):
    make_repo(box.tree, {"spec.txt": "", "a.py": ""})
    write(box.tree, {"data/a b.csv": "", ".env": ""})
    decoys = "notes/a.txt .cache/other .aws/config exams/a.txt state/events.db"
    write(box.home, dict.fromkeys(decoys.split(), "decoy"))
    box.env["DATABASE_URL"] = "postgres://localhost/test"
    options = {"ignored": ["data", ".env"], "protected": ["spec.txt"], "hidden": ["~/exams"]}
    options["loopd_hidden"] = [box.home / "state"]

    done = box.run(command, **options)

    assert done.returncode and done.denial == message, done.stdout
    if message and "sandbox.writable" in message and not command.startswith("touch"):
        box.ok(command.replace("mkdir", "mkdir -p"), **options, writable=[message.split('"')[1]])
