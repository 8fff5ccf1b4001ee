"""Adds tenants, and reads all that the servers hold."""

from base64 import b64decode

from sqlalchemy import inspect

from offturn.tasks.tenants import sealing
from offturn.tenancy import new_token, token_hash


def add_tenant(wire, name, *, key=None, **fields):
    """Returns the new tenant's token."""
    token = new_token()
    if key is not None:
        public_key = wire.ok(None, "tenant_list")["public_key"]
        fields["sealed_key"] = sealing.seal(key, public_key, tenant=name)
    wire.ok(None, "tenant_set", name=name, create=True, token_hash=token_hash(token), **fields)
    return token


def in_sql(run):
    """Every row of every table, by table, with the full-text index's own tables."""
    with run.service.database.engine.connect() as connection:
        rows = {
            table: connection.exec_driver_sql(f"SELECT * FROM {table}").all()
            for table in inspect(connection).get_table_names()
        }
    rows["refusals"] += [[b64decode(row.body)] for row in rows["refusals"] if row.body]
    # A row's own `repr` cuts long values short.
    return {table: repr(list(map(tuple, each))).lower() for table, each in rows.items()}


def in_redis(run):
    """The name and the value of every key, by key."""
    redis = run.wire.redis
    read = {
        b"string": redis.get,
        b"hash": redis.hgetall,
        b"stream": redis.xrange,
        b"list": lambda key: redis.lrange(key, 0, -1),
        b"set": redis.smembers,
        b"zset": lambda key: redis.zrange(key, 0, -1),
        b"none": lambda _: None,
    }
    keys = redis.scan_iter(f"{run.wire.prefix}:*")
    return {key: repr((key, read[redis.type(key)](key))).lower() for key in keys}


def places_with(run, mark):
    """The tables and the Redis keys that hold a text."""
    return [place for place, held in (in_sql(run) | in_redis(run)).items() if mark in held]
