"""Shell scripts. Only their comments are parsed; tests written in shell get the plain rule."""

from loopd.verify.guard.languages.language import CODES, Kinds, Language, Silencer

SHELL = Language(
    "shell",
    dict.fromkeys((".sh", ".bash", ".zsh"), "bash"),
    Kinds(strings="string raw_string heredoc_body"),
    silencers=(Silencer("shellcheck", rf"#\s*shellcheck\s+disable={CODES}", needs=("shellcheck",)),),
)
