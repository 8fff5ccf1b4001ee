import pytest

from tests.support.provider import Provider


@pytest.fixture
def model(stack):
    server = stack.enter_context(Provider())
    yield server
    server.release()
    assert server.refusals == []
