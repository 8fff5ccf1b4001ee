"""Short ways to talk to a session and to read what became of its title."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from tests.support.messages import assistant, user
from tests.support.waiting import eventually


def say(service, *asks, session="s", **fields):
    """Sends each ask as a turn of its own, with a reply."""
    for ask in asks:
        service.wire.ok(session, "turn", messages=[user(ask), assistant("Done.")], **fields)


def titles(service, session="s"):
    return [(each["title"], each["source"]) for each in service.wire.updates(session, "title")]


def spinner(service, session="s"):
    return [each["pending"] for each in service.wire.updates(session, "title.pending")]


def failures(service, session="s"):
    failed = service.wire.updates(session, "failed")
    return [(each["error"]["code"], each["will_retry"]) for each in failed]


@contextmanager
def model_answering(service, model):
    """Runs a `Manual` service's next title job, and keeps it in its model call meanwhile."""
    with ThreadPoolExecutor(1) as pool, model.holding():
        job = pool.submit(service.run_job, "titles")
        eventually(lambda: model.in_flight)
        yield
    job.result()
