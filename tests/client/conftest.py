import uuid

import pytest

import offturn
from tests.client.rig import Awaited, Proxy
from tests.support.service import Running, new_prefix


@pytest.fixture(scope="module")
def service(redis_server):
    with Running(redis_url=redis_server.url, prefix=new_prefix(), page_size=20) as running:
        yield running


@pytest.fixture(params=["blocking", "asyncio"])
def connect(request, stack):
    """Runs the test once with each client."""
    kind = offturn.Client if request.param == "blocking" else Awaited.client

    def connect(*args, **options):
        client = kind(*args, **options)
        stack.callback(client.close)
        return client

    return connect


@pytest.fixture
def client(connect, service):
    return connect(service.url, prefix=service.prefix)


@pytest.fixture
def session():
    return uuid.uuid4().hex


@pytest.fixture
def proxy(stack, redis_server):
    return stack.enter_context(Proxy(redis_server.port))
