import os
import shutil
import signal
import uuid
from contextlib import ExitStack, closing
from functools import partial

import pytest
from hypothesis import settings

from offturn.store.database import Database
from tests.support.servers import MissingProgram, PostgresServer, RedisServer, clean_environment
from tests.support.service import Cluster, Manual, Running, new_prefix

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
# A shell ignores SIGINT in its background jobs, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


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


@pytest.fixture
def stack():
    with ExitStack() as exits:
        yield exits


def _migrated(url):
    with closing(Database(url)) as database:
        database.migrate()
    return url


# Copying a migrated database takes a fraction of the time that the migrations do.
@pytest.fixture(scope="session")
def new_sqlite(tmp_path_factory):
    template = tmp_path_factory.mktemp("template") / "offturn.db"
    _migrated(f"sqlite:///{template}")
    return lambda path: f"sqlite:///{shutil.copy(template, path)}"


@pytest.fixture(scope="session")
def new_postgres(postgres_server):
    template = _migrated(postgres_server.new_database()).rpartition("/")[2]
    return partial(postgres_server.new_database, template)


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request, tmp_path, new_sqlite):
    """Runs the test once on each database."""
    if request.param == "sqlite":
        return new_sqlite(tmp_path / "offturn.db")
    return request.getfixturevalue("new_postgres")()


@pytest.fixture(params=["sqlite", "postgres"])
def empty_database_url(request, tmp_path):
    """Runs the test once on each database, with no tables in it yet."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path}/offturn.db"
    return request.getfixturevalue("postgres_server").new_database()


@pytest.fixture
def manual(stack, redis_server, tmp_path, new_sqlite):
    """Starts a `Manual` service on real Redis, and on SQLite unless given a `database_url`."""

    def start(database_url=None, **options):
        database_url = database_url or new_sqlite(tmp_path / f"{uuid.uuid4().hex}.db")
        return stack.enter_context(Manual(redis_server.url, database_url, **options))

    return start


@pytest.fixture
def running(stack, request):
    """Starts a `Running` service: embedded, or with `real_redis` on Redis as Celery's broker."""

    def start(*, real_redis=False, **options):
        if real_redis:
            url = request.getfixturevalue("redis_server").url
            options = {"redis_url": url, "prefix": new_prefix(), **options}
        return stack.enter_context(Running(**options))

    return start


@pytest.fixture
def cluster(stack, redis_server, postgres_server, tmp_path):
    """Starts a `Cluster` of worker processes on real Redis and PostgreSQL."""

    def start(workers=2, **options):
        places = redis_server.url, postgres_server.new_database(), tmp_path / "workers.log"
        started = stack.enter_context(Cluster(*places, **options))
        started.start(workers)
        return started

    return start
