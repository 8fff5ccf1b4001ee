import pytest

from tests.support.model_server import ModelServer


@pytest.fixture
def model(stack):
    server = stack.enter_context(ModelServer())
    yield server
    server.release()
    assert server.refusals == []
