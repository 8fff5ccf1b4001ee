import pytest

from tests.workers.bots.rig import PLATFORMS, Rig


def _rig(platform, redis_url):
    with PLATFORMS[platform][1]() as server, Rig(platform, server, redis_url) as rig:
        yield rig


@pytest.fixture(params=PLATFORMS)
def rig(request, redis_server):
    yield from _rig(request.param, redis_server.url)


@pytest.fixture
def discord(redis_server):
    yield from _rig("discord", redis_server.url)


@pytest.fixture
def telegram(redis_server):
    yield from _rig("telegram", redis_server.url)
