"""The protocol over one connection after another, with no I/O: bytes and time are passed in."""

import json
import re
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from ._fields import Fields
from .errors import Error, ResultLost, Unconfirmed, refusal

Answer = Fields | Exception

_BATCH_BYTES = 64 * 1024
# The daemon puts these last in an event, and within a string their quotes would be escaped.
_PAYLOAD = re.compile(r',"(?:body|result)":')
_parse = json.JSONDecoder().raw_decode


@dataclass(slots=True, eq=False)
class Request:
    line: bytes  # an empty one is answered with the reply to the greeting
    answer: Callable[[Answer], None] | None  # None once it is answered or abandoned
    resend_until: float = 0  # till then the daemon would discard a second copy
    bound: bool = False  # it means nothing to another connection
    patient: bool = False  # it waits for as long as the connection lasts
    call: bool = False  # it is answered by its message's `done`, with the result as text
    fd: int | None = None
    reply: Fields | None = None  # a call's, once its post is confirmed
    doubtful: bool = False  # an earlier connection may have carried it out
    since: float = 0

    def finish(self, answer: Answer) -> None:
        callback, self.answer = self.answer, None
        if callback:
            callback(answer)


class Session:
    """Each connection starts with a greeting, and other requests wait until that is accepted."""

    def __init__(self, on_event: Callable[[Fields, str | None], None]) -> None:
        self.welcome: Fields | None = None  # the reply to this connection's greeting
        self._on_event = on_event
        self._unsent: deque[Request] = deque()
        self._sent: deque[Request] = deque()
        self._calls: dict[int, list[Request]] = {}
        self._input = bytearray()
        self._waited = 0.0
        self._heard = 0.0

    @property
    def busy(self) -> bool:
        return bool(self._unsent or self._sent)

    @property
    def has_output(self) -> bool:
        return bool(self.welcome and self._unsent)

    def submit(self, request: Request) -> None:
        request.since = self._waited
        self._unsent.append(request)

    def abandon(self, request: Request) -> None:
        request.answer = None
        if request.reply and request in (calls := self._calls.get(request.reply["msg"], [])):
            calls.remove(request)
            if not calls:
                del self._calls[request.reply["msg"]]

    def greet(self, request: Request) -> None:
        """Notes that a new connection is being sent `request`."""
        self._sent.append(request)

    def output(self) -> tuple[bytes, list[int]]:
        """Takes the next lines to be written, and the descriptors that go with them."""
        lines = bytearray()
        while self.welcome and self._unsent and len(lines) < _BATCH_BYTES:
            request = self._unsent.popleft()
            if not request.line:
                request.finish(self.welcome)
            elif request.answer:
                self._sent.append(request)
                lines += request.line
                if request.fd is not None:
                    return bytes(lines), [request.fd]
        return bytes(lines), []

    def retract(self, error: Exception) -> int:
        """Fails the last request of the output, none of which was sent. Returns its size."""
        request = self._sent.pop()
        request.finish(error)
        return len(request.line)

    def receive(self, data: bytes) -> None:
        whole, newline, rest = data.rpartition(b"\n")
        if newline:
            lines = (self._input + whole).decode().split("\n")
            self._input.clear()
            for line in lines:
                if line.startswith('{"event":'):
                    self._event(line)
                elif self._sent:
                    self._reply(self._sent.popleft(), line)
        self._input += rest
        if self.welcome:
            self._heard = self._waited

    def _reply(self, request: Request, line: str) -> None:
        try:
            reply = {"ok": True} if line == '{"ok":true}' else _parse(line)[0]
        except ValueError as error:  # a listed body has more digits than Python converts
            return request.finish(error)
        if not reply["ok"]:
            request.finish(refusal(reply["error"], reply["detail"]))
        elif request.call and request.answer:
            request.reply = reply
            self._calls.setdefault(reply["msg"], []).append(request)
        else:
            request.finish(reply)

    def _event(self, line: str) -> None:
        raw = None
        if found := _PAYLOAD.search(line):
            line, raw = line[:found.start()] + "}", line[found.end():-1]
        event = _parse(line)[0]
        if event["event"] == "done":
            for request in self._calls.pop(event["msg"], []):
                request.finish({**event, "result": raw})
        self._on_event(event, raw)

    def lose(self, unwritten: int, now: float) -> None:
        """The connection has ended, with the last `unwritten` bytes of output not sent."""
        self.welcome = None
        self._input.clear()
        while self._sent and (unwritten := unwritten - len(self._sent[-1].line)) >= 0:
            self._unsent.appendleft(self._sent.pop())
        unknown = [*(call for calls in self._calls.values() for call in calls), *self._sent]
        unsent, self._unsent = self._unsent, deque()
        self._calls.clear()
        self._sent.clear()
        for request in unknown:
            if now < request.resend_until:
                request.since = self._waited
                request.doubtful = True
                self._unsent.append(request)
            else:
                request.finish(_doubt(request, "the connection ended"))
        for request in unsent:
            if request.bound:
                request.finish(Unconfirmed("the connection ended"))
            else:
                self._unsent.append(request)

    def resume(self, welcome: Fields, now: float) -> None:
        """The greeting was accepted."""
        self.welcome = welcome
        for request in list(self._unsent):
            if request.doubtful and now >= request.resend_until:
                request.finish(_doubt(request, "the connection ended"))

    def fail(self, error: Error) -> None:
        """Gives up all that waits for a connection."""
        while self._unsent:
            _give_up(self._unsent.popleft(), error)

    def wait(self, elapsed: float, timeout: float, error: Error) -> None:
        """Gives up the requests that have heard nothing from the daemon for `timeout`."""
        self._waited += elapsed
        limit = self._waited - timeout
        if self._heard >= limit:
            return
        for request in list(self._sent):
            if request.since < limit and not request.patient:
                request.finish(_doubt(request, f"the daemon was silent for {timeout:g} s"))
        for request in list(self._unsent):
            if request.since < limit and not request.patient:
                _give_up(request, error)
        self._unsent = deque(request for request in self._unsent if request.answer)


def _give_up(request: Request, error: Error) -> None:
    if request.doubtful:
        request.finish(_doubt(request, f"the connection ended ({error})"))
    else:
        request.finish(type(error)(*error.args))  # each raiser adds its own traceback


def _doubt(request: Request, cause: str) -> Error:
    if request.reply:
        return ResultLost(f"{cause} before the result of job {request.reply['msg']} came")
    return Unconfirmed(f"{cause} before the reply, so the request may or may not have taken effect")
