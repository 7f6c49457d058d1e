"""The blocking client: asyncio's, run on the background thread."""

import functools
from collections.abc import Callable, Coroutine, Iterable, Iterator
from contextlib import AbstractAsyncContextManager, AbstractContextManager, contextmanager
from typing import Any, Concatenate, Generic, ParamSpec, Self, TypeVar, Unpack

from . import aio
from ._background import run
from ._fields import Duration, Fields, PostFields
from ._link import Path
from ._messages import Posted
from .errors import Closed

_P = ParamSpec("_P")
_T = TypeVar("_T")


class Stream(Generic[_T]):
    """Messages or events, for one thread to read. Leaving its `with` or `for` closes it."""

    def __init__(self, stream: aio.Stream[_T]) -> None:
        self._aio = run(stream.__aenter__())
        self.reply = stream.reply  # to the request that started it

    @property
    def missed(self) -> int:
        """How many copies went to faster takers while this one was too far behind."""
        return self._aio.missed

    def next(self, timeout: Duration | None = None) -> _T:
        """Raises TimeoutError if nothing comes in time, and Closed after the end."""
        # Taken by this thread, so that an interrupted wait loses nothing.
        if not self._aio._ready():
            run(self._aio._wait(timeout))
        return self._aio._take()

    def request(self, op: str, /, **fields: Any) -> Fields:
        """Like the client's, on this stream's connection."""
        return run(self._aio.request(op, **fields))

    def close(self) -> None:
        self._aio.close()

    def __iter__(self) -> Iterator[_T]:
        with self:
            while True:
                try:
                    item = self.next()
                except Closed:
                    return
                yield item

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def _waits(
    method: Callable[Concatenate[aio.Client, _P], Coroutine[Any, Any, _T]]
) -> "Callable[Concatenate[Client, _P], _T]":
    @functools.wraps(method)
    def blocking(self: "Client", /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        return run(method(self._aio, *args, **kwargs))

    return blocking


def _streams(
    method: Callable[Concatenate[aio.Client, _P], aio.Stream[_T]]
) -> "Callable[Concatenate[Client, _P], Stream[_T]]":
    @functools.wraps(method)
    def blocking(self: "Client", /, *args: _P.args, **kwargs: _P.kwargs) -> Stream[_T]:
        return Stream(method(self._aio, *args, **kwargs))

    return blocking


@contextmanager
def _held(hold: AbstractAsyncContextManager[None]) -> Iterator[None]:
    run(hold.__aenter__())
    try:
        yield
    except BaseException:
        run(hold.__aexit__(Closed, Closed(), None))  # only tells it that the block has failed
        raise
    run(hold.__aexit__(None, None, None))


def _holds(
    method: Callable[Concatenate[aio.Client, _P], AbstractAsyncContextManager[None]]
) -> "Callable[Concatenate[Client, _P], AbstractContextManager[None]]":
    @functools.wraps(method)
    def blocking(
        self: "Client", /, *args: _P.args, **kwargs: _P.kwargs
    ) -> AbstractContextManager[None]:
        return _held(method(self._aio, *args, **kwargs))

    return blocking


class Client:
    """Connects at its first use, to `path`, or else $MQD_SOCKET, or else /run/mqd.sock.

    A request fails once the daemon has been away or silent for `timeout`. Threads share its
    connection, and after a fork the child makes its own.
    """

    def __init__(self, path: Path | None = None, *, timeout: Duration = 10) -> None:
        self._aio = aio.Client(path, timeout=timeout)

    request = _waits(aio.Client.request)
    post = _waits(aio.Client.post)
    call = _waits(aio.Client.call)
    has = _waits(aio.Client.has)
    remove = _waits(aio.Client.remove)
    reschedule = _waits(aio.Client.reschedule)
    retry = _waits(aio.Client.retry)
    get = _waits(aio.Client.get)
    status = _waits(aio.Client.status)
    subscribe = _streams(aio.Client.subscribe)
    listen = _streams(aio.Client.listen)
    pause = _holds(aio.Client.pause)
    barrier = _holds(aio.Client.barrier)
    close = _waits(aio.Client.close)

    def post_many(
        self, to: str, bodies: Iterable[object], **fields: Unpack[PostFields]
    ) -> list[Posted]:
        """Posts each body without waiting in between. Raises BatchFailed if any post fails."""
        # A generator is the caller's code, and must run on the caller's thread.
        return run(self._aio.post_many(to, list(bodies), **fields))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def connect(path: Path | None = None, *, timeout: Duration = 10) -> Client:
    """Returns a Client that is connected, or raises Unreachable."""
    client = Client(path, timeout=timeout)
    run(client._aio.__aenter__())
    return client
