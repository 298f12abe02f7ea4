import pytest

from loopd.plans import read_plan


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    file = tmp_path_factory.mktemp("plans") / "plan"

    def read(content, **options):
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_plan(file, **options)

    return read
