"""Installs the folders store, tasks and workers inside the `offturn` package.

There they shadow nothing of a gateway's. All else about the package is in pyproject.toml.
"""

from tempfile import TemporaryDirectory

from setuptools import find_namespace_packages, setup

SERVICE = ("store", "tasks", "workers")


def packages(folder):
    return find_namespace_packages(include=[folder, f"{folder}.*"])


# A build folder that is used again would bring deleted modules back into the wheel.
with TemporaryDirectory() as build:
    setup(
        packages=packages("offturn") + [f"offturn.{x}" for top in SERVICE for x in packages(top)],
        package_dir={"offturn": "offturn"} | {f"offturn.{top}": top for top in SERVICE},
        package_data={"offturn": ["py.typed"], "offturn.workers.api.console": ["*"]},
        options={"build": {"build_base": build}},
    )
