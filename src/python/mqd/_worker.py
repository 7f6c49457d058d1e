"""Workers: their handlers, and how they start and stop."""

import asyncio
import inspect
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import TypeVar, Unpack

from . import _background
from ._fields import Duration, GroupSettings, encode, seconds
from ._link import Path
from ._member import Handler, Member
from ._messages import Job

_F = TypeVar("_F", bound=Callable[[Job], object])


class _Shift:
    """One run of a worker's handlers."""

    def __init__(self, path: Path | None, handlers: list[Handler]) -> None:
        self.started = threading.Event()
        self._path = path
        self._handlers = handlers
        self._members: list[Member] = []
        self._loop = _background.loop()
        self._stopping = self._loop.create_future()

    def stop(self, cancel: bool = False) -> None:
        """Safe in any thread, and in a signal handler."""
        self._loop.call_soon_threadsafe(self._stop, cancel)

    def _stop(self, cancel: bool) -> None:
        if not self._stopping.done():
            self._stopping.set_result(None)
        for member in self._members:
            member.stop(cancel)

    async def serve(self) -> None:
        """Async handlers run on the caller's loop."""
        tasks = _background.Mailbox(asyncio.get_running_loop())
        work = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(self._work(tasks), self._loop))
        cancelled = None
        while not work.done():
            try:
                await asyncio.wait([work])
            except asyncio.CancelledError as error:
                self.stop(cancel=bool(cancelled))
                cancelled = error
        work.result()
        if cancelled:
            raise cancelled

    async def _work(self, tasks: _background.Mailbox) -> None:
        try:
            for handler in self._handlers:
                if self._stopping.done():
                    break
                self._members.append(Member(self._path, handler, tasks))
                await self._members[-1].open()
            self.started.set()
            left = {member.ended for member in self._members}
            while left and not self._stopping.done():
                await asyncio.wait([self._stopping, *left], return_when=asyncio.FIRST_COMPLETED)
                for ended in [future for future in left if future.done()]:
                    left.remove(ended)
                    if error := ended.result():
                        raise error
        finally:
            await asyncio.gather(*(member.leave() for member in self._members))


@contextmanager
def _stopped_by_signals(shift: _Shift) -> Iterator[None]:
    owner = os.getpid()
    first: float | None = None

    def handle(number: int, _: object) -> None:
        nonlocal first
        if os.getpid() != owner:  # a process that a handler forked
            signal.signal(number, signal.SIG_DFL)
            signal.raise_signal(number)
        elif first is None:
            first = time.monotonic()
            shift.stop()
        elif time.monotonic() - first > 1:  # sooner, it is the same one sent to the whole group
            signal.signal(number, signal.SIG_DFL)
            shift.stop(cancel=True)

    before = {number: signal.signal(number, handle) for number in (signal.SIGTERM, signal.SIGINT)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


async def _serve_in_main_thread(shift: _Shift) -> None:
    """A signal may reach any thread, but its handler runs only once the main one is awake."""
    loop = asyncio.get_running_loop()
    ours, theirs = socket.socketpair(type=socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
    with ours, theirs:
        loop.add_reader(ours, ours.recv, 4096)
        before = signal.set_wakeup_fd(theirs.fileno(), warn_on_full_buffer=False)
        try:
            await shift.serve()
        finally:
            signal.set_wakeup_fd(before)
            loop.remove_reader(ours)


class Worker:
    """Handlers for the daemon at `path`, or else $MQD_SOCKET, or else /run/mqd.sock."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._handlers: list[Handler] = []
        self._shift: _Shift | None = None

    def job(
        self, to: str, *, group: str | None = None, concurrency: int = 1,
        lease_time: Duration = 30, **settings: Unpack[GroupSettings],
    ) -> Callable[[_F], _F]:
        """Makes a function the handler of the jobs that match `to`.

        What it returns is the job's result, and what it raises fails the attempt. The default
        `group` is the one that `mqctl work` joins.
        """
        if not isinstance(to, str):
            raise TypeError('job() takes a pattern, as in @worker.job("mail/send")')
        if group is None:
            group = to if "/" in to else f"{to}/**"
        fields = {"to": to, "group": group, "window": concurrency, "lease_time": lease_time}
        line = encode("subscribe", {**fields, **settings})

        def register(function: _F) -> _F:
            is_async = any(map(inspect.iscoroutinefunction, (function, type(function).__call__)))
            self._handlers.append(
                Handler(function, is_async, concurrency, seconds(lease_time), line)
            )
            return function

        return register

    def run(self) -> None:
        """Works until SIGTERM or SIGINT, and then until the running jobs have ended.

        A second signal cancels those, and a third ends the process. For the main thread only.
        """
        shift = self._begin(self._path)
        with _stopped_by_signals(shift):
            asyncio.run(_serve_in_main_thread(shift))

    async def serve(self) -> None:
        """Like run(), in an event loop, with the task's cancellation in the place of signals."""
        await self._begin(self._path).serve()

    @contextmanager
    def running(self, path: Path | None = None) -> Iterator[None]:
        """Works in the background during a block, and then until the running jobs have ended."""
        shift = self._begin(path or self._path)
        work: Future[None] = Future()

        def serve() -> None:
            try:
                work.set_result(asyncio.run(shift.serve()))
            except BaseException as error:
                work.set_exception(error)
            shift.started.set()

        threading.Thread(target=serve, name="mqd worker", daemon=True).start()
        try:
            shift.started.wait()
            if work.done():
                work.result()
            yield
        finally:
            shift.stop()
            work.result()

    def stop(self, *, cancel: bool = False) -> None:
        """Has it take no more jobs, and with `cancel`, cancel the running ones. Does not wait."""
        if self._shift:
            self._shift.stop(cancel)

    def _begin(self, path: Path | None) -> _Shift:
        if not self._handlers:
            raise RuntimeError("the worker has no handlers: add one with @worker.job(PATTERN)")
        self._shift = _Shift(path, list(self._handlers))
        return self._shift
