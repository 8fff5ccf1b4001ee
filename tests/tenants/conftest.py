import pytest

from tests.support.model_server import ModelServer


@pytest.fixture
def model(stack):
    return stack.enter_context(ModelServer())
