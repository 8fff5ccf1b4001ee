import re
from functools import partial

import pytest

from offturn.store import bookmarks
from tests.support.proxied import Proxied
from tests.support.service import Running, new_prefix


@pytest.fixture(scope="module")
def service(redis_server):
    with Running(redis_url=redis_server.url, prefix=new_prefix()) as running:
        yield running


@pytest.fixture
def proxied(stack, service):
    """Starts a proxy and a provider. Sessions of earlier tests are gone."""

    def start(**settings):
        return stack.enter_context(Proxied(service.url, service.prefix, **settings))

    for each in service.wire.ok("any", "list", limit=1000)["sessions"]:
        service.wire.ask(each["session"], "delete")  # It may have gone with another.
    # Otherwise a chat would look like one that an earlier test had.
    service.service.database.write(partial(bookmarks.prune_traces, before=1e11, limit=10**6))
    return start


@pytest.fixture
def rig(proxied):
    return proxied()


@pytest.fixture(params=["anthropic", "openai", "responses"])
def format(request):
    return request.param


@pytest.fixture(autouse=True)
def no_swallowed_fault(caplog):
    """The interceptor logs its own faults and goes on, which would hide them from a test."""
    yield
    logged = [each.getMessage() for each in caplog.get_records("call")]
    assert [each for each in logged if re.search(r", after \w+\.$", each)] == []
