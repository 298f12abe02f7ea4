import pytest

from tests.vscode.editor import Editor


@pytest.fixture(scope="package")
def editor(tmp_path_factory):
    with Editor(tmp_path_factory.mktemp("vscode")) as running:
        yield running
