"""Keeps Ctrl-C from falling between a donation and the caller's getting the result."""

import collections
import contextlib
import signal
import threading
from collections.abc import Iterator

SECONDS_TO_TAKE_A_RESULT = 0.05
_held: collections.deque[object] = collections.deque()


def _take_held() -> bool:
    with contextlib.suppress(IndexError):
        _held.pop()
        return True
    return False


def _hold(*_: object) -> None:
    if _take_held():  # The user insists.
        raise KeyboardInterrupt
    _held.append(object())


def _deliver(interrupt: object, thread: int) -> None:
    with contextlib.suppress(ValueError):  # It has been raised already.
        _held.remove(interrupt)
        signal.pthread_kill(thread, signal.SIGINT)


@contextlib.contextmanager
def held_back() -> Iterator[None]:
    """An interrupt comes a moment after this has ended, or as it next begins."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    if _take_held():
        raise KeyboardInterrupt
    signal.signal(signal.SIGINT, _hold)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        for interrupt in list(_held):
            order = interrupt, threading.get_ident()
            threading.Timer(SECONDS_TO_TAKE_A_RESULT, _deliver, order).start()
