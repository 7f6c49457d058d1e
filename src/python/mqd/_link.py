"""A session on a socket and an event loop: connecting, reconnecting, reading and writing."""

import asyncio
import errno
import logging
import os
import random
import socket
import stat
import time
import weakref
from array import array
from contextlib import suppress

from ._fields import Fields, encode
from ._session import Answer, Request, Session
from .errors import Closed, Error, Full, Unreachable

Path = str | os.PathLike[str]

log = logging.getLogger("mqd")

_SYSTEM_SOCKET = "/run/mqd.sock"
_TICK = 0.1
_FIRST_BACKOFF = 0.01
_MAX_BACKOFF = 1.0
_links: "weakref.WeakSet[Link]" = weakref.WeakSet()


def now() -> float:
    """By the clock that the daemon measures durations on."""
    return time.clock_gettime(time.CLOCK_BOOTTIME)


def _unreachable(path: str, error: OSError) -> Unreachable:
    advice = "check the path and $MQD_SOCKET"
    if error.errno in (errno.EACCES, errno.EPERM):
        advice = "join the socket's group (sudo usermod -aG mqd $USER), then log in again"
    elif error.errno == errno.EAGAIN:
        advice = "it is not accepting connections; check its log"
    elif error.errno in (errno.ENOENT, errno.ECONNREFUSED):
        start = "sudo systemctl start mqd" if path == _SYSTEM_SOCKET else f"mqd --socket {path}"
        advice = f"start it with '{start}'"
        with suppress(OSError):
            if not stat.S_ISSOCK(os.stat(path).st_mode):
                advice = "that is not a socket; check the path and $MQD_SOCKET"
    return Unreachable(f"cannot reach the daemon at {path}: {error.strerror or error}; {advice}")


class Link:
    """Connects when it has a request to send. Only its loop's thread may use it.

    Until the daemon has been `known` to be there, a failure to connect is reported at once.
    """

    standing = False  # it reconnects even with nothing to send

    def __init__(self, path: Path | None, timeout: float, known: bool = False) -> None:
        self.loop = asyncio.get_running_loop()
        self.known = known
        self.closed = False
        self.inherited = False
        self._path = path
        self._timeout = timeout
        self._session = Session(self.on_event)
        self._socket: socket.socket | None = None
        self._output = memoryview(b"")
        self._fds: list[int] = []
        self._reading = self._writing = self._flushing = self._ticking = False
        self._retry: asyncio.TimerHandle | None = None
        self._backoff = _FIRST_BACKOFF
        self._trouble: Error = Unreachable("the daemon does not answer")
        self._refused = False
        _links.add(self)

    @property
    def welcome(self) -> Fields | None:
        """The reply to the greeting, while there is a connection."""
        return self._session.welcome

    def greeting(self) -> bytes:
        """The first request of each connection."""
        return encode("ping", {})

    def on_event(self, event: Fields, raw: str | None) -> None:
        pass

    def on_lost(self) -> None:
        """A connection has ended, whose greeting had been accepted."""

    def on_refused(self, error: Error) -> None:
        """It has given up connecting."""

    def wants_events(self) -> bool:
        return True

    def submit(self, request: Request) -> None:
        if self.closed:
            return request.finish(Closed("the connection to the daemon was closed"))
        self._session.submit(request)
        if not self._flushing:
            self._flushing = True
            self.loop.call_soon(self._flush)
        if not self._ticking:
            self._ticking = True
            self.loop.call_later(_TICK, self._tick)

    async def ask(self, request: Request) -> Fields:
        future: asyncio.Future[Answer] = self.loop.create_future()
        request.answer = lambda answer: None if future.done() else future.set_result(answer)
        self.submit(request)
        try:
            answer = await future
        except asyncio.CancelledError:
            self._session.abandon(request)
            raise
        if isinstance(answer, Exception):
            raise answer
        return answer

    async def open(self) -> Fields:
        """Returns the reply to the greeting."""
        return await self.ask(Request(b"", None))

    async def finish(self) -> None:
        """Closes, once the requests that are under way have been answered."""
        try:
            with suppress(Error):
                while self._session.busy:  # an answer may lead to another request
                    await self.ask(Request(encode("ping", {}), None, bound=self.standing))
        finally:
            self.close()

    def close(self) -> None:
        if self.closed:
            return
        self.closed = True
        if self._retry:
            self._retry.cancel()
        self._disconnect()
        self._session.fail(Closed("the connection to the daemon was closed"))

    def close_soon(self) -> None:
        """For any thread, and for a loop that has itself been closed."""
        if self.closed:
            return
        try:
            self.loop.call_soon_threadsafe(self.close)
        except RuntimeError:
            self.forget()

    def forget(self) -> None:
        """Lets go of the socket without touching the loop."""
        self.closed = True
        if self._socket:
            self._socket.close()

    def adjust_reading(self) -> None:
        wanted = self._session.busy or self.wants_events()
        if self._socket and wanted != self._reading:
            self._reading = wanted
            if wanted:
                self.loop.add_reader(self._socket, self._read)
            else:
                self.loop.remove_reader(self._socket)

    def _tick(self) -> None:
        # Counting ticks, it does not blame the daemon for time in which this loop was blocked.
        self._session.wait(_TICK, self._timeout, self._trouble)
        self._ticking = self._session.busy
        if self._ticking:
            self.loop.call_later(_TICK, self._tick)

    def _connect(self) -> None:
        self._retry = None
        if not (self.standing or self._session.busy):
            return
        path = os.fspath(self._path or os.environ.get("MQD_SOCKET") or _SYSTEM_SOCKET)
        try:
            self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK)
            self._socket.connect(path)  # a Unix socket connects or fails at once
        except OSError as error:
            self._trouble = _unreachable(path, error)
            return self._lose()
        self._trouble = Unreachable(f"the daemon at {path} does not answer; check its log")
        line = self.greeting()
        self._session.greet(Request(line, self._greeted, bound=True, patient=True))
        self._output = memoryview(line)
        self._flush()

    def _greeted(self, answer: Answer) -> None:
        if not isinstance(answer, Exception):
            self.known = True
            self._backoff = _FIRST_BACKOFF
            self._session.resume(answer, now())
        elif self._socket:
            self._trouble = answer if isinstance(answer, Error) else Unreachable("that is not mqd")
            self._refused = True

    def _flush(self) -> None:
        self._flushing = False
        if not self._socket:
            if not self._retry and not self.closed:
                self._connect()
            return
        # One batch in a turn of the loop, so that replies and other links get theirs.
        if not self._output:
            lines, self._fds = self._session.output()
            self._output = memoryview(lines)
        try:
            if self._output:
                rights = [(socket.SOL_SOCKET, socket.SCM_RIGHTS, array("i", self._fds))]
                sent = self._socket.sendmsg(
                    [self._output], rights if self._fds else [], socket.MSG_NOSIGNAL
                )
                self._output, self._fds = self._output[sent:], []
        except BlockingIOError:
            pass
        except (OSError, OverflowError, TypeError) as error:
            if not self._fds or isinstance(error, ConnectionError):
                while self._socket and self._read():  # replies may have come before the end
                    pass
                return self._lose() if self._socket else None
            # The descriptor is at fault, and another connection would not take it either.
            self._output, self._fds = self._output[:-self._session.retract(error)], []
        blocked = bool(self._output) or self._session.has_output
        if blocked != self._writing:
            self._writing = blocked
            if blocked:
                self.loop.add_writer(self._socket, self._flush)
            else:
                self.loop.remove_writer(self._socket)
        self.adjust_reading()

    def _read(self) -> bool:
        assert self._socket
        try:
            data = self._socket.recv(64 * 1024)
        except BlockingIOError:
            return False
        except OSError:
            data = b""
        greeting = not self._session.welcome
        try:
            self._session.receive(data)
        except Exception:  # after which replies can no longer be matched with their requests
            log.exception("cannot follow what the daemon says")
            data = b""
        if self.closed:
            return False
        if not data or self._refused:
            self._lose()
        elif greeting and self._session.welcome:
            self.loop.call_soon(self._flush)
        self.adjust_reading()
        return True

    def _disconnect(self) -> None:
        if self._socket:
            self.loop.remove_reader(self._socket)
            self.loop.remove_writer(self._socket)
            self._socket.close()
        unwritten = len(self._output)
        self._socket, self._output, self._fds = None, memoryview(b""), []
        self._reading = self._writing = False
        self._session.lose(unwritten, now())

    def _lose(self) -> None:
        established = bool(self._session.welcome)
        hopeless = not self.known or (self._refused and not isinstance(self._trouble, Full))
        self._refused = False
        self._disconnect()
        if established:
            self.on_lost()
        if hopeless:
            self._session.fail(self._trouble)
            self.on_refused(self._trouble)
        elif not self.closed:
            delay = self._backoff * random.uniform(0.5, 1)
            self._retry = self.loop.call_later(delay, self._connect)
            self._backoff = min(2 * self._backoff, _MAX_BACKOFF)


def _after_fork() -> None:
    # A child that kept these open would keep its parent's leases and holds alive.
    for link in _links:
        link.inherited = True
        link.forget()


os.register_at_fork(after_in_child=_after_fork)
