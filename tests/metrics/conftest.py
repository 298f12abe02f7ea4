from tests.loops.conftest import alone, project, shared_server

__all__ = ["alone", "project", "shared_server"]
