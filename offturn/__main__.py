"""Launches the `offturn` command."""

import sys
from pathlib import Path


def main() -> None:
    # A gateway's own tasks.py, store.py or workers.py may be ahead of ours on the path. Once our
    # three packages are loaded, their modules are found through them and no longer by the path.
    home = str(Path(__file__).parent.parent)
    sys.path.insert(0, home)
    import store  # noqa: F401
    import tasks  # noqa: F401
    import workers  # noqa: F401

    sys.path.remove(home)
    from workers.cli.main import run

    run()


if __name__ == "__main__":
    main()
