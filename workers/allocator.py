"""Tunes the C library's allocator for a Python process with many threads."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_LARGE_BYTES = 2 * 2**20
_SPARE_BYTES = 8 * 2**20


def tune() -> None:
    """Makes all threads share one pool, from which large blocks go back to the system.

    By default glibc has a pool for each thread, and each keeps as much as its largest context ever
    took. Call this before any thread starts.
    """
    if platform.libc_ver()[0] == "glibc":
        set_option = ctypes.CDLL(None).mallopt
        set_option(_M_ARENA_MAX, 1)
        set_option(_M_MMAP_THRESHOLD, _LARGE_BYTES)
        # Each call needs a few blocks of a context's size, and fresh pages are slow to get.
        set_option(_M_TRIM_THRESHOLD, _SPARE_BYTES)
