"""The source runs as it is cloned or unpacked, on a system with no symbolic links too."""

import json
import tarfile
import tomllib

import pytest

from tests.installed.conftest import ROOT

WHERE = """
import sys
from importlib.util import find_spec, module_from_spec
sys.modules["offturn"] = module_from_spec(find_spec("offturn"))  # Running it needs dependencies.
print(*(find_spec(f"offturn.{name}").origin for name in ("store", "tasks", "workers")))
print(*(find_spec(name) for name in ("store", "tasks", "workers", "tests")))
"""


@pytest.mark.timeout(600)
def test_the_unpacked_sdist_installs_as_editable_with_no_second_tasks(installation, tmp_path):
    with tarfile.open(installation.sdist(".")) as sdist:
        assert not any(member.issym() for member in sdist)
        sdist.extractall(tmp_path / "unpacked", filter="data")
    (tree,) = (tmp_path / "unpacked").iterdir()
    installation.pip("install", "--no-deps", "-e", tree)
    ours, others = installation.run("python", "-I", "-c", WHERE).splitlines()
    assert ours.split() == [f"{tree}/{name}/__init__.py" for name in ("store", "tasks", "workers")]
    assert others == "None None None None"


def test_the_service_and_its_clients_have_one_version():
    projects = (ROOT / "pyproject.toml", ROOT / "clients/python/pyproject.toml")
    versions = {tomllib.loads(each.read_text())["project"]["version"] for each in projects}
    assert versions == {
        json.loads((ROOT / "clients/typescript/package.json").read_text())["version"]
    }
