import pytest

from offturn.tasks.context import turns
from tests.support.messages import Anthropic, OpenAI
from tests.support.provider import Provider
from tests.support.service import Manual
from tests.tasks.context.chat import Chat


@pytest.fixture(params=[OpenAI, Anthropic], ids=lambda shape: shape.name)
def shape(request):
    return request.param


@pytest.fixture
def models(stack):
    return stack.enter_context(Provider())


@pytest.fixture(scope="module")
def rig(redis_server, tmp_path_factory):
    with Manual(redis_server.url, f"sqlite:///{tmp_path_factory.mktemp('rig')}/offturn.db") as rig:
        yield rig


@pytest.fixture
def chat(rig):
    """Starts a session with these settings, on a service with no model."""
    return lambda **settings: Chat(rig, **settings)


@pytest.fixture
def chat_with_model(manual, models):
    rig = manual(model=models, retry_seconds=10)
    return lambda **settings: Chat(rig, **settings)


@pytest.fixture(autouse=True)
def early_fit_job(monkeypatch):
    """Leaves a quarter of the usual size to the fit job, so that its tests need less text."""
    monkeypatch.setattr(turns, "_HEAVY_TEXT_BYTES", turns._HEAVY_TEXT_BYTES // 4)
