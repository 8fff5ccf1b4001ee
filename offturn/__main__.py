"""Launches the `offturn` command."""

from offturn.workers.cli.main import run

if __name__ == "__main__":
    run()
