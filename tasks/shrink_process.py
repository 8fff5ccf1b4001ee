"""Shrinks a very large tool result in a process of its own.

In the worker, that would hold the interpreter's lock for seconds in all, and slow every session.
"""

import os
import pickle
import subprocess
import sys
from typing import Any

from offturn.context.shrink import SHRINKERS, Shrunk, shrink

_WORTH_A_PROCESS = 2 * 2**20


def shrink_apart(text: str, **options: Any) -> Shrunk | None:
    """Works like `shrink`. A deployment's own shrinkers may not be picklable, so they stay here."""
    if len(text) < _WORTH_A_PROCESS or tuple(options["shrinkers"]) != SHRINKERS:
        return shrink(text, **options)
    command, request = [sys.executable, "-m", __name__], pickle.dumps((text, options))
    done = subprocess.run(command, input=request, stdout=subprocess.PIPE, check=True)
    shrunk: Shrunk | None = pickle.loads(done.stdout)
    return shrunk


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(10)  # The worker and the database come first.
    text, options = pickle.load(sys.stdin.buffer)
    pickle.dump(shrink(text, **options), sys.stdout.buffer)
