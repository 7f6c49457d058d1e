"""Requests whose effect lasts. Each has a connection of its own, which ends it by closing."""

import asyncio
from collections import deque

from ._fields import Fields, encode
from ._link import Link, Path, log
from ._session import Request
from .errors import Error, HoldLost

_MAX_HELD_BYTES = 256 * 1024
_EVENT_BYTES = 256  # about what one takes without its body


class Feed(Link):
    """The events of one request, which is made again on each new connection.

    It stops reading when its consumer is behind, so that the rest waits in the daemon.
    """

    standing = True

    def __init__(self, path: Path | None, timeout: float, known: bool, op: str, fields: Fields):
        super().__init__(path, timeout, known)
        self.events: deque[tuple[Fields, str | None]] = deque()
        self.missed = 0
        self._op = op
        self._fields = fields
        self._held = 0
        self._ended = False
        self._error: Error | None = None
        self._changed = asyncio.Event()
        self.greeting()  # a bad field is the caller's to hear of

    def greeting(self) -> bytes:
        return encode(self._op, self._fields)

    def wants_events(self) -> bool:
        return self._held < _MAX_HELD_BYTES

    def on_event(self, event: Fields, raw: str | None) -> None:
        kind = event["event"]
        if kind == "gap":
            self.missed += event["missed"]
            log.warning("a slow reader missed %d messages", event["missed"])
        if kind == "message" or self._op != "subscribe" or "group" in self._fields:
            self.events.append((event, raw))
            self._held += _EVENT_BYTES + len(raw or "")
        if kind == "message" and self._fields.get("count"):
            self._fields["count"] -= 1
        if kind in ("quit", "ungrouped") or self._fields.get("count") == 0:
            self._ended = True
        self._changed.set()

    def on_lost(self) -> None:
        if self._ended:
            self.close()

    def on_refused(self, error: Error) -> None:
        self._error = error
        self.close()

    def close(self) -> None:
        super().close()
        self._ended = True
        self._changed.set()

    async def wait(self) -> bool:
        """Returns True when there is an event, and False when there will be no more."""
        while not self.events and not self._ended:
            self._held = 0
            self.adjust_reading()
            self._changed.clear()
            await self._changed.wait()
        if not self.events and self._error:
            raise self._error
        return bool(self.events)


class Hold(Link):
    """A pause or a barrier. It is not renewed, as jobs may have run in between."""

    def __init__(self, path: Path | None, timeout: float, known: bool, op: str, fields: Fields):
        super().__init__(path, timeout, known)
        self._op = op
        self._line = encode(op, fields)
        self._release = b""
        self._lost: str | None = None
        self._settled = asyncio.Event()
        self._looper = fields["looper"]

    def greeting(self) -> bytes:
        return self._line

    def on_event(self, event: Fields, raw: str | None) -> None:
        if event["event"] in ("paused", "reached"):
            self._settled.set()
        else:
            self._end(event.get("reason", event["event"]))

    def on_lost(self) -> None:
        self._end("a lost connection")

    def close(self) -> None:
        self._lost = self._lost or "the client's closing"
        self._settled.set()
        super().close()

    def _end(self, cause: str) -> None:
        self._lost = self._lost or cause
        self.close()

    def _check(self) -> None:
        if self._lost:
            raise HoldLost(f"the {self._op} of {self._looper} was ended early by {self._lost}")

    async def acquire(self) -> None:
        reply = await self.open()
        if self._op == "pause":
            self._release = encode("resume", {"looper": self._looper})
        else:
            self._release = encode("unbarrier", {"barrier": reply["barrier"]})
        await self._settled.wait()
        self._check()

    async def release(self) -> None:
        """Only the daemon's reply proves that the hold has lasted until now."""
        try:
            await self.ask(Request(self._release, None, bound=True))
        except Error as error:
            self._end(str(error))
            self._check()
