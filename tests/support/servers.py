"""Real Redis and PostgreSQL on loopback, started by whoever needs them."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg
import redis

from tests.support.waiting import eventually


class MissingProgram(Exception):
    pass


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def program(name):
    # Debian keeps PostgreSQL's server programs off the path.
    debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    found = shutil.which(name, path=os.pathsep.join([*debian, os.environ["PATH"], "/usr/sbin"]))
    if found is None:
        raise MissingProgram(f"{name} is not installed")
    return found


def clean_environment():
    """This process's environment without anything that points at a real provider or service."""
    foreign = ("ANTHROPIC_", "OPENAI_", "OFFTURN_", "OTEL_")
    return {name: value for name, value in os.environ.items() if not name.startswith(foreign)}


class Server:
    stop_signal = signal.SIGTERM
    user = None

    def __enter__(self):
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="offturn-"))
        self.prepare()
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def prepare(self):
        pass

    def start(self):
        with open(self.folder / "log", "ab") as log:
            self.process = subprocess.Popen(
                self.command(), stdout=log, stderr=log, cwd=self.folder, user=self.user
            )
        eventually(self.ready, timeout=60)

    def stop(self, how=None):
        self.process.send_signal(how or self.stop_signal)
        self.process.wait(60)


class RedisServer(Server):
    def __init__(self, *options):
        self.program, self.options = program("redis-server"), options

    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def command(self):
        address = ["--bind", "127.0.0.1", "--port", str(self.port)]
        return [self.program, *address, "--save", "", *self.options]

    def ready(self):
        try:
            with redis.Redis.from_url(self.url, retry=None) as client:
                return client.ping()
        except redis.AuthenticationError:
            return True
        except redis.RedisError:
            return False


class PostgresServer(Server):
    stop_signal = signal.SIGINT

    def __init__(self, *, fsync=False):
        self.program, self.initdb, self.fsync = program("postgres"), program("initdb"), fsync
        self.user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL refuses to run as root.

    def prepare(self):
        if self.user:
            shutil.chown(self.folder, self.user)
        options = ["-U", "offturn", "-A", "trust", "-E", "UTF8", "--locale=C", "--no-sync"]
        subprocess.run(
            [self.initdb, "-D", "data", *options],
            cwd=self.folder,
            user=self.user,
            check=True,
            capture_output=True,
        )

    def command(self):
        address = ["-h", "127.0.0.1", "-p", str(self.port), "-k", ""]
        return [self.program, "-D", "data", *address, *([] if self.fsync else ["-F"])]

    def url(self, database="postgres"):
        return f"postgresql://offturn@127.0.0.1:{self.port}/{database}"

    def ready(self):
        try:
            psycopg.connect(self.url()).close()
        except psycopg.OperationalError:
            return False
        return True

    def new_database(self, template="template1"):
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return self.url(name)


class SentinelServer(RedisServer):
    """Watches a Redis as the group `main`, and fails over after half a second without it."""

    def __init__(self, primary, *, password=None):
        super().__init__()
        self.primary, self.password = primary, password

    def prepare(self):
        lines = [
            f"sentinel monitor main 127.0.0.1 {self.primary.port} 1",
            "sentinel down-after-milliseconds main 500",
            "sentinel failover-timeout main 2000",
            *([f"requirepass {self.password}"] if self.password else []),
        ]
        (self.folder / "sentinel.conf").write_text("\n".join(lines))

    def command(self):
        address = ["--bind", "127.0.0.1", "--port", str(self.port)]
        return [self.program, "sentinel.conf", "--sentinel", *address]


class PostgresStandby(PostgresServer):
    """A copy of a server that follows it, read-only, until it is promoted."""

    def __init__(self, primary):
        super().__init__()
        self.primary = primary

    def prepare(self):
        if self.user:
            shutil.chown(self.folder, self.user)
        options = ["-d", self.primary.url(), "-D", "data", "-R", "--no-sync", "-c", "fast"]
        command = [program("pg_basebackup"), *options]
        subprocess.run(command, cwd=self.folder, user=self.user, check=True, capture_output=True)

    def promote(self):
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute("SELECT pg_promote()")


class PgBouncer(Server):
    """Pools a server's connections by transaction, with `size` of them for each database."""

    def __init__(self, server, *, size):
        self.program, self.server, self.size, self.user = (
            program("pgbouncer"),
            server,
            size,
            server.user,
        )

    def prepare(self):
        if self.user:
            shutil.chown(self.folder, self.user)
        lines = [
            "[databases]",
            f"* = host=127.0.0.1 port={self.server.port} user=offturn",
            "[pgbouncer]",
            "listen_addr = 127.0.0.1",
            f"listen_port = {self.port}",
            "unix_socket_dir =",
            "auth_type = any",
            "pool_mode = transaction",
            "server_login_retry = 1",
            f"default_pool_size = {self.size}",
        ]
        (self.folder / "pgbouncer.ini").write_text("\n".join(lines))

    def command(self):
        return [self.program, "pgbouncer.ini"]

    url, ready, new_database = PostgresServer.url, PostgresServer.ready, PostgresServer.new_database
