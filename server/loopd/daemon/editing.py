"""The standard LSP features: diagnostics, a code action, and hearing of the user's saves."""

from pygls.lsp.server import LanguageServer

from loopd.operations.dispatch import Call


def add_editor_features(language: LanguageServer, call: Call) -> None:
    pass
