import pytest


@pytest.fixture
def service(manual, database_url):
    """A service on each database, whose jobs run whenever a test waits for a reply."""
    return manual(database_url, defaults={"titling": False})


@pytest.fixture
def search(service):
    def ask(session, query, **fields):
        token = service.wire.begin(session, "search", query=query, **fields)
        service.run_jobs()
        reply = service.wire.reply(token)
        assert reply["ok"], reply
        return reply["hits"]

    return ask
