"""What one would write without offturn: Celery tasks that keep a history in SQL and trim it."""

import json
import os
from functools import cache

import redis
from celery import Celery
from sqlalchemy import create_engine, text

SCHEMA = """
CREATE TABLE messages (id bigserial PRIMARY KEY, session text, body text);
CREATE INDEX ON messages (session, id);
"""
ADD = text("INSERT INTO messages (session, body) VALUES (:session, :body)")
HISTORY = text("SELECT body FROM messages WHERE session = :session ORDER BY id")


@cache
def engine(database_url):
    return create_engine(database_url.replace("postgresql:", "postgresql+psycopg:"))


def add(connection, session, messages):
    connection.execute(ADD, [{"session": session, "body": json.dumps(each)} for each in messages])


def make_app(redis_url, database_url):
    app = Celery("exchanges", broker=redis_url)
    app.conf.task_ignore_result = True
    replies = redis.Redis.from_url(redis_url)

    @app.task(name="ask")
    def ask(session, message, reply_to):
        """Stores the ask and answers with the context, which saves a task over doing each apart."""
        from langchain_core.messages import convert_to_openai_messages, trim_messages
        from langchain_core.messages.utils import count_tokens_approximately

        with engine(database_url).begin() as connection:
            add(connection, session, [message])
            history = [
                json.loads(body) for body in connection.scalars(HISTORY, {"session": session})
            ]
        trimmed = trim_messages(
            history, max_tokens=190_000, token_counter=count_tokens_approximately, start_on="human"
        )
        replies.rpush(reply_to, json.dumps(convert_to_openai_messages(trimmed)))

    @app.task(name="answer")
    def answer(session, message):
        with engine(database_url).begin() as connection:
            add(connection, session, [message])

    return app


if __name__ == "__main__":
    quiet = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    make_app(*json.loads(os.environ["BASELINE_URLS"])).worker_main(
        ["worker", "--concurrency=2", *quiet]
    )
