import pytest

from tests.support.provider import Provider


@pytest.fixture
def model(stack):
    return stack.enter_context(Provider())
