"""A gateway installs the client alone, beside the older libraries that it already has."""

import pytest

GATEWAY = """
import importlib, pkgutil
import offturn, tasks.mail

for module in pkgutil.walk_packages(offturn.__path__, "offturn."):
    importlib.import_module(module.name)
client = offturn.Client()
with client.subscribe("trip", types="title") as updates:
    client.turn("trip", {"role": "user", "content": "Plan a weekend in Oslo"})
    print(next(updates).title, client.context("trip").for_openai()["messages"][0]["role"])
"""


@pytest.mark.timeout(600)
def test_the_client_is_small_and_works_beside_older_libraries(installation, running):
    installation.pip("install", "--no-compile", installation.sdist("clients/python"))
    assert len(installation.pip("freeze").splitlines()) <= 20
    older = ("celery==5.5.*", "sqlalchemy==2.0.*", "redis==7.0.*")
    installation.pip("install", "--no-compile", *older)
    service = running(real_redis=True)
    where = {"OFFTURN_REDIS_URL": service.url, "OFFTURN_PREFIX": service.prefix}
    printed = installation.run("python", "-c", GATEWAY, variables=where)
    assert printed == "Plan a weekend in Oslo user\n"
