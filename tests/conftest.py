import os

import pytest
from hypothesis import settings

from tests.support.servers import MissingProgram, PostgresServer, RedisServer, clean_environment

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def missing(reason):
    """Skips on a developer's machine, and fails in CI."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(str(reason))


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        for name in set(os.environ) - set(clean_environment()):
            patch.delenv(name)
        patch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))
        yield


def _running(server_class):
    try:
        server = server_class()
    except MissingProgram as error:
        missing(error)
    with server:
        yield server


@pytest.fixture(scope="session")
def redis_server():
    yield from _running(RedisServer)


@pytest.fixture(scope="session")
def postgres_server():
    yield from _running(PostgresServer)
