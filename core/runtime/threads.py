"""Limit the threads that OpenCV and BLAS start."""

from collections.abc import Iterator
from contextlib import contextmanager

import cv2
from threadpoolctl import threadpool_limits


@contextmanager
def one_thread() -> Iterator[None]:
    """One BLAS and one OpenCV thread, since the processes are what is parallel."""
    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)  # before a fork: afterwards it would wait for threads that were not copied
    try:
        with threadpool_limits(1):
            yield
    finally:
        cv2.setNumThreads(threads)
