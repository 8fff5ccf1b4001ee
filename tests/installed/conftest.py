"""Installs offturn as users do, with none of the development dependencies. It needs PyPI."""

import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest

from tests.support.servers import clean_environment

ROOT = Path(__file__).parents[2]


class Installation:
    """A new virtual environment, used from the folder of a gateway with modules named like ours."""

    def __init__(self, folder):
        self.bin, self.gateway = folder / "venv/bin", folder / "gateway"
        venv.create(folder / "venv", symlinks=True)
        # Builds write beside the source, so each installation has a copy of its own.
        self.source = folder / "source"
        ignored = shutil.ignore_patterns(".*", "*.egg-info", "__pycache__", "node_modules")
        shutil.copytree(ROOT, self.source, symlinks=True, ignore=ignored)
        for name in ("tasks", "store", "workers"):
            (self.gateway / name).mkdir(parents=True)
            (self.gateway / name / "mail.py").write_text("OWNER = 'the gateway'")
        self.environment = clean_environment() | {"XDG_STATE_HOME": str(folder / "state")}
        self.environment.pop("PYTHONPATH", None)

    def pip(self, *arguments):
        command = [sys.executable, "-m", "pip", "--python", self.bin / "python", *arguments]
        done = subprocess.run(command, cwd=self.source, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def sdist(self, project):
        """Builds the sdist of a folder of the source, and returns its path."""
        command = [sys.executable, "-m", "build", "--sdist", project, "--outdir", "dist"]
        subprocess.run(command, cwd=self.source, check=True, capture_output=True)
        return next((self.source / "dist").glob("*.tar.gz"))

    def start(self, program, *arguments, variables=None, **options):
        return subprocess.Popen(
            [self.bin / program, *map(str, arguments)],
            cwd=self.gateway,
            env=self.environment | (variables or {}),
            text=True,
            **options,
        )

    def run(self, program, *arguments, variables=None):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = self.start(program, *arguments, variables=variables, **pipes)
        printed, errors = process.communicate()
        assert process.returncode == 0, errors
        return printed


@pytest.fixture
def installation(tmp_path):
    return Installation(tmp_path)
