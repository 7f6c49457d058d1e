"""The client for asyncio."""

import asyncio
import json
import weakref
from collections.abc import AsyncIterator, Callable, Generator, Iterable, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial
from typing import Any, Generic, Self, TypeVar, Unpack

from ._fields import (
    Duration, Fields, PostFields, Selectors, Time, encode, opening, payload, seconds,
)
from ._link import Link, Path, now
from ._messages import Message, Posted
from ._session import Answer, Request
from ._streams import Feed, Hold
from .errors import BatchFailed, CallTimeout, Closed, JobFailed, ResultLost

__all__ = ["Client", "Stream", "connect"]

_T = TypeVar("_T")
_L = TypeVar("_L", Feed, Hold)


def _resend_until(fields: PostFields) -> float:
    unique = fields.get("unique")
    return now() + seconds(unique) if unique else 0


def _post_lines(to: str, bodies: Iterable[object], fields: Mapping[str, object]) -> list[bytes]:
    start = opening("post", {"to": to, **fields})
    return [
        start + b"}\n" if body is None else b'%b,"body":%b}\n' % (start, payload(body))
        for body in bodies
    ]


def _request(op: str, fields: Fields) -> Request:
    if "quiet" in fields:
        raise ValueError("quiet cannot be used, as every request waits for its reply")
    fd = fields.pop("fd", None)
    return Request(encode(op, fields), None, fd=fd)


def _whole_event(event: Fields, raw: str | None) -> Fields:
    if raw is not None:
        event["result" if event["event"] == "done" else "body"] = json.loads(raw)
    return event


class Stream(Generic[_T]):
    """Messages or events. It starts at `await`, `async with` or `async for`, and either of the
    last two closes it."""

    def __init__(self, start: Callable[[], Feed], make: Callable[[Fields, str | None], _T]):
        self._start = start
        self._make = make
        self._feed: Feed | None = None
        self.reply: Fields = {}  # to the request that started it

    @property
    def missed(self) -> int:
        """How many copies went to faster takers while this one was too far behind."""
        return self._feed.missed if self._feed else 0

    async def _open(self) -> Feed:
        if not self._feed:
            self._feed = self._start()
            weakref.finalize(self, self._feed.close_soon)
            try:
                self.reply = await self._feed.open()
            except BaseException:
                self._feed.close()
                raise
        return self._feed

    def _ready(self) -> bool:
        if self._feed and self._feed.inherited:
            raise RuntimeError("a stream belongs to the process that opened it")
        return bool(self._feed and self._feed.events)

    async def _wait(self, timeout: Duration | None) -> None:
        feed = await self._open()
        async with asyncio.timeout(None if timeout is None else seconds(timeout)):
            if not await feed.wait():
                raise Closed("the stream has ended")

    def _take(self) -> _T:
        assert self._feed
        return self._make(*self._feed.events.popleft())

    async def next(self, timeout: Duration | None = None) -> _T:
        """Raises TimeoutError if nothing comes in time, and Closed after the end."""
        if not self._ready():
            await self._wait(timeout)
        return self._take()

    async def request(self, op: str, /, **fields: Any) -> Fields:
        """Like the client's, on this stream's connection."""
        request = _request(op, fields)
        request.bound = True
        return await (await self._open()).ask(request)

    def close(self) -> None:
        if self._feed:
            self._feed.close_soon()

    async def __aiter__(self) -> AsyncIterator[_T]:
        feed = await self._open()
        try:
            while await feed.wait():
                yield self._take()
        finally:
            self.close()

    async def __aenter__(self) -> Self:
        await self._open()
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()


class Client:
    """Connects at its first use, to `path`, or else $MQD_SOCKET, or else /run/mqd.sock.

    A request fails once the daemon has been away or silent for `timeout`.
    """

    def __init__(self, path: Path | None = None, *, timeout: Duration = 10) -> None:
        self._path = path
        self._timeout = seconds(timeout)
        self._closed = False
        self._shared: Link | None = None
        self._others: weakref.WeakSet[Link] = weakref.WeakSet()

    def _link(self) -> Link:
        if self._closed:
            raise Closed("the client was closed")
        link = self._shared
        if link and link.loop.is_closed():
            link.forget()
        if not link or link.closed:
            link = self._shared = Link(self._path, self._timeout, bool(link and link.known))
            weakref.finalize(self, link.close_soon)
        if link.loop is not asyncio.get_running_loop():
            raise RuntimeError("this client is in use by another event loop")
        return link

    def _another(self, kind: type[_L], op: str, fields: Fields) -> _L:
        link = kind(self._path, self._timeout, self._link().known, op, fields)
        self._others.add(link)
        return link

    async def request(self, op: str, /, **fields: Any) -> Fields:
        """Makes any request, and returns the reply as it came, with times in milliseconds.

        Write `async_` and `from_` for the fields that are keywords. `fd` sends a descriptor.
        """
        if op in ("subscribe", "monitor"):
            raise ValueError(f"the events of {op} would be lost: use subscribe() or listen()")
        return await self._link().ask(_request(op, fields))

    async def post(self, to: str, body: object = None, **fields: Unpack[PostFields]) -> Posted:
        """Returns once the daemon has the message, and if it is durable, has it on disk."""
        line = _post_lines(to, [body], fields)[0]
        return Posted(await self._link().ask(Request(line, None, _resend_until(fields))))

    async def post_many(
        self, to: str, bodies: Iterable[object], **fields: Unpack[PostFields]
    ) -> list[Posted]:
        """Posts each body without waiting in between. Raises BatchFailed if any post fails."""
        link = self._link()
        lines = _post_lines(to, bodies, fields)
        answers: dict[int, Posted | Exception] = {}
        answered = asyncio.Event()

        def note(index: int, answer: Answer) -> None:
            answers[index] = answer if isinstance(answer, Exception) else Posted(answer)
            if len(answers) == len(lines):
                answered.set()

        until = _resend_until(fields)
        requests = [Request(line, partial(note, i), until) for i, line in enumerate(lines)]
        try:
            for request in requests:
                link.submit(request)
            if requests:
                await answered.wait()
        finally:
            for request in requests:
                request.answer = None
        results = [answers[index] for index in range(len(lines))]
        posted = [result for result in results if isinstance(result, Posted)]
        if len(posted) < len(results):
            raise BatchFailed(results)
        return posted

    async def call(
        self, to: str, body: object = None, *, timeout: Duration | None = None,
        **fields: Unpack[PostFields],
    ) -> Any:
        """Posts a job and returns its result, or raises JobFailed, CallTimeout or ResultLost."""
        line = _post_lines(to, [body], {**fields, "notify": True})[0]
        request = Request(line, None, _resend_until(fields), call=True)
        try:
            async with asyncio.timeout(None if timeout is None else seconds(timeout)):
                done = await self._link().ask(request)
        except TimeoutError:
            raise CallTimeout(f"no result came from {to} in time; its job may still run") from None
        if done["outcome"] != "acked":
            raise JobFailed(done["msg"], done["outcome"], done.get("reason"))
        if done["result"] is not None:
            return json.loads(done["result"])
        if fields.get("unique") is not None and request.reply and request.reply.get("existed"):
            raise ResultLost(f"job {done['msg']} has succeeded, and its result is no longer kept")
        return None

    async def has(self, to: str, **selectors: Unpack[Selectors]) -> bool:
        return bool((await self.request("has", to=to, **selectors))["found"])

    async def remove(
        self, to: str, *, interrupt: bool | None = None, **selectors: Unpack[Selectors]
    ) -> int:
        """Returns how many messages it withdrew. `interrupt` cancels the running ones too."""
        reply = await self.request("remove", to=to, interrupt=interrupt, **selectors)
        return int(reply["removed"])

    async def reschedule(
        self, to: str, *, delay: Duration | None = None, at: Time | None = None,
        **selectors: Unpack[Selectors],
    ) -> int:
        """Returns how many messages it moved."""
        reply = await self.request("reschedule", to=to, delay=delay, at=at, **selectors)
        return int(reply["moved"])

    async def retry(
        self, to: str, *, group: str | None = None, **selectors: Unpack[Selectors]
    ) -> int:
        """Queues dead jobs again, and returns how many."""
        return int((await self.request("retry", to=to, group=group, **selectors))["retried"])

    async def get(self, to: str) -> dict[str, Any]:
        """Returns the bodies of the retained values that match, by address."""
        values: dict[str, Any] = {}
        start = None
        while True:
            page = await self.request("get", to=to, from_=start, limit=1000)
            values.update((value["to"], value.get("body")) for value in page["values"])
            if (start := page["next"]) is None:
                return values

    async def status(self, looper: str) -> Fields:
        return await self.request("status", looper=looper)

    def subscribe(
        self, to: str, *, count: int | None = None, retained: bool | None = None
    ) -> Stream[Message]:
        """The messages that match, each at most once, until `count` or the looper's exit."""
        fields = {"to": to, "count": count, "retained": retained}
        return Stream(lambda: self._another(Feed, "subscribe", fields), Message)

    def listen(self, op: str, /, **fields: Any) -> Stream[Fields]:
        """The events of a request such as `monitor`, which it makes again after a restart."""
        return Stream(lambda: self._another(Feed, op, fields), _whole_event)

    def pause(self, looper: str) -> AbstractAsyncContextManager[None]:
        """Runs a block while none of the looper's jobs does. Raises HoldLost if it could not."""
        return self._hold("pause", {"looper": looper, "hold": True})

    def barrier(
        self, looper: str, *, label: str | None = None, timeout: Duration | None = None
    ) -> AbstractAsyncContextManager[None]:
        """Runs a block after all that is due now, and before the rest. May raise HoldLost."""
        fields = {"looper": looper, "label": label, "timeout": timeout, "notify": True}
        return self._hold("barrier", fields)

    @asynccontextmanager
    async def _hold(self, op: str, fields: Fields) -> AsyncIterator[None]:
        hold = self._another(Hold, op, fields)
        try:
            await hold.acquire()
            yield
            await hold.release()
        finally:
            hold.close()

    async def close(self) -> None:
        """Ends its streams and holds, and waits for the replies that are still to come."""
        self._closed = True
        for link in list(self._others):
            link.close_soon()
        if self._shared and self._shared.loop is asyncio.get_running_loop():
            await self._shared.finish()
        elif self._shared:
            self._shared.close_soon()

    async def __aenter__(self) -> Self:
        await self._link().open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __await__(self) -> Generator[Any, None, Self]:
        return self.__aenter__().__await__()


def connect(path: Path | None = None, *, timeout: Duration = 10) -> Client:
    """For `await` or `async with`, which raise Unreachable if there is no daemon."""
    return Client(path, timeout=timeout)
