"""The thread whose event loop has the connections of a process's blocking clients and workers."""

import asyncio
import os
import threading
from collections import deque
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

_T = TypeVar("_T")

_lock = threading.Lock()
_loop: asyncio.AbstractEventLoop | None = None
_thread: threading.Thread | None = None
# A parent's loops share their descriptors with it, so a child must not even finalize them.
_inherited: list[object] = []


def loop() -> asyncio.AbstractEventLoop:
    global _loop, _thread
    with _lock:
        if not _loop:
            started = asyncio.new_event_loop()
            _thread = threading.Thread(target=started.run_forever, name="mqd", daemon=True)
            _thread.start()
            _loop = started
        return _loop


def run(coroutine: Coroutine[Any, Any, _T]) -> _T:
    """Waits for the coroutine, and cancels it if the wait is interrupted."""
    if threading.current_thread() is _thread:
        coroutine.close()
        raise RuntimeError("mqd's own thread cannot wait for it, as a log handler here would")
    future = asyncio.run_coroutine_threadsafe(coroutine, _loop or loop())
    try:
        return future.result()
    finally:
        future.cancel()


def _after_fork() -> None:
    global _lock, _loop, _thread
    _inherited.append(_loop)
    _lock, _loop, _thread = threading.Lock(), None, None


os.register_at_fork(after_in_child=_after_fork)


class Mailbox:
    """Calls functions on a loop from any thread, and wakes the loop once for many."""

    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        self._calls: deque[tuple[Callable[..., None], tuple[object, ...]]] = deque()
        self._woken = False

    def send(self, function: Callable[..., None], *arguments: object) -> None:
        self._calls.append((function, arguments))
        if not self._woken:
            self._woken = True
            self._loop.call_soon_threadsafe(self._empty)

    def _empty(self) -> None:
        self._woken = False
        while self._calls:
            function, arguments = self._calls.popleft()
            function(*arguments)
