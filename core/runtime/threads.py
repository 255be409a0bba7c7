"""Limit the threads that OpenCV and BLAS start."""

from collections.abc import Iterator
from contextlib import contextmanager

import cv2
from threadpoolctl import threadpool_limits


@contextmanager
def one_thread() -> Iterator[None]:
    """Use one BLAS and one OpenCV thread. A run gets its parallelism from processes."""
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)  # before forking: in a child it would wait for threads that do not exist
    try:
        with threadpool_limits(1):
            yield
    finally:
        cv2.setNumThreads(threads)
