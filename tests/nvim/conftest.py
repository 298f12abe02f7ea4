import pytest

from tests.nvim.editor import Editor


@pytest.fixture(params=["0.11", "0.12"])
def version(request):
    return request.param


@pytest.fixture
def launch(loopd, version):
    """Starts a Neovim in the scratch repository."""
    editors = []

    def start(version=version, **options):
        editors.append(Editor(loopd, version, **options))
        return editors[-1]

    yield start
    for editor in editors:
        editor.close()
