"""The languages that the guard parses. Tests in any other get the plain rule."""

from loopd.verify.guard.languages.c import C
from loopd.verify.guard.languages.csharp import CSHARP
from loopd.verify.guard.languages.go import GO
from loopd.verify.guard.languages.java import JAVA
from loopd.verify.guard.languages.javascript import JAVASCRIPT
from loopd.verify.guard.languages.kotlin import KOTLIN
from loopd.verify.guard.languages.language import Language
from loopd.verify.guard.languages.php import PHP
from loopd.verify.guard.languages.python import PYTHON
from loopd.verify.guard.languages.ruby import RUBY
from loopd.verify.guard.languages.rust import RUST
from loopd.verify.guard.languages.shell import SHELL

__all__ = [
    "CSHARP",
    "GO",
    "JAVA",
    "JAVASCRIPT",
    "KOTLIN",
    "PHP",
    "PYTHON",
    "RUBY",
    "RUST",
    "SHELL",
    "C",
    "Language",
]

LANGUAGES = (PYTHON, JAVASCRIPT, GO, RUST, JAVA, KOTLIN, CSHARP, RUBY, PHP, C, SHELL)
_BY_SUFFIX = {suffix[1:]: language for language in LANGUAGES for suffix in language.grammars}


def language_of(path: str) -> Language | None:
    _, dot, suffix = path.rpartition(".")
    return _BY_SUFFIX.get(suffix) if dot else None
