"""Makes the C library give large blocks of memory back to the system."""

import ctypes
import platform

_M_MMAP_THRESHOLD = -3
_LARGE_BYTES = 512 * 1024


def return_large_blocks() -> None:
    """By default glibc keeps freed blocks of up to 32 MB, in a pool for each thread.

    A worker has many threads, and each would keep as much as its largest context ever took.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, _LARGE_BYTES)
