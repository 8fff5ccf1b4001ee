"""The TypeScript client has current types, packs, and works against a real API. It needs npm."""

import shutil
import subprocess
from pathlib import Path

import pytest

from offturn.tenancy import new_token, token_hash
from offturn.workers.api.server import Api, listen
from offturn.workers.api.settings import ApiSettings
from offturn.workers.settings import Settings
from scripts import typescript
from tests.conftest import missing
from tests.support.servers import clean_environment

TOKEN = "t" * 32


def run(*command, cwd, **variables):
    environment = clean_environment() | {"npm_config_audit": "false", **variables}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_types_are_those_of_todays_schemas():
    assert typescript.PATH.read_text("utf-8") == typescript.source(), "Run `make docs`."


@pytest.mark.timeout(400)
def test_the_packed_client_works_and_the_example_compiles(running, stack, tmp_path):
    if not shutil.which("npm"):
        missing("npm is not installed")
    built = shutil.ignore_patterns("node_modules", "dist", "*.tgz")
    package = shutil.copytree(typescript.PATH.parents[1], tmp_path / "package", ignore=built)
    for command in (["ci"], ["run", "check"], ["pack"]):
        run("npm", *command, cwd=package)
    gateway = tmp_path / "gateway"
    gateway.mkdir()
    (gateway / "package.json").write_text("{}")
    run("npm", "install", *package.glob("*.tgz"), cwd=gateway)
    shutil.copy(Path(__file__).with_name("gateway.test.mjs"), gateway)

    service, settings = running(real_redis=True), ApiSettings(api_token=TOKEN)
    listener = stack.enter_context(listen(settings, 0))
    limits = Settings().limits
    api = stack.enter_context(Api(listener, settings, service.address, limits=limits, service=None))
    tenant = new_token()
    service.wire.ok(None, "tenant_set", name="acme", create=True, token_hash=token_hash(tenant))
    tokens = {"API_TOKEN": TOKEN, "TENANT_TOKEN": tenant}
    run("node", "--test", cwd=gateway, API_PORT=api.url.rpartition(":")[2], **tokens)
