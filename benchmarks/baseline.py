"""What one would write without offturn: a Celery task for each event, with three SQL writes."""

import json
import os
from functools import cache

import redis
from celery import Celery
from sqlalchemy import create_engine, text

SCHEMA = """
CREATE TABLE events (session text, id text, PRIMARY KEY (session, id));
CREATE TABLE messages (id bigserial PRIMARY KEY, session text, body text);
CREATE TABLE sessions (id text PRIMARY KEY, title text, revision int);
"""
WRITES = [
    text("INSERT INTO events VALUES (:session, :id)"),
    text("INSERT INTO messages (session, body) VALUES (:session, :body)"),
    text(
        "INSERT INTO sessions VALUES (:session, :title, 1)"
        " ON CONFLICT (id) DO UPDATE SET revision = sessions.revision + 1 RETURNING revision"
    ),
]


@cache
def _engine(database_url):
    return create_engine(database_url.replace("postgresql:", "postgresql+psycopg:"))


def make_app(redis_url, database_url):
    app = Celery("baseline", broker=redis_url)
    app.conf.task_ignore_result = True
    publisher = redis.Redis.from_url(redis_url)

    @app.task(name="turn")
    def turn(event):
        title = event["messages"][-1]["content"][:48]
        values = {"session": event["session"], "id": event["id"], "title": title}
        values["body"] = json.dumps(event["messages"])
        with _engine(database_url).begin() as connection:
            results = [connection.execute(write, values) for write in WRITES]
            is_new = results[-1].scalar() == 1
        if is_new:
            update = {"type": "title", "title": title, "source": "derived"}
            publisher.publish(f"baseline:updates:{event['session']}", json.dumps(update))

    app.stored = lambda: _scalar(database_url, "SELECT count(*) FROM events")
    return app


def _scalar(database_url, query):
    with _engine(database_url).connect() as connection:
        return connection.scalar(text(query))


if __name__ == "__main__":
    redis_url, database_url = json.loads(os.environ["BASELINE_URLS"])
    with _engine(database_url).begin() as connection:
        connection.exec_driver_sql(SCHEMA)
    _engine(database_url).dispose()
    quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    make_app(redis_url, database_url).worker_main(["worker", "--concurrency=2", *quiet])
