import pytest

from tests.support.service import Running
from tests.workers.api.rig import Http


@pytest.fixture
def serve(stack):
    """Starts an API in front of a service."""
    return lambda behind, **settings: stack.enter_context(Http(behind, **settings))


@pytest.fixture(scope="module")
def shared():
    """One embedded service and API for the tests of a module that keep to their own sessions."""
    with Running() as behind, Http(behind) as http:
        yield http
