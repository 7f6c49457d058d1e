"""A member of a group: it takes leases, keeps them alive, and reports how each attempt went.

It lives on the background thread, where no handler can hold it up.
"""

import asyncio
import json
import os
import sys
import threading
import traceback
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from queue import SimpleQueue
from typing import Any

from ._background import Mailbox
from ._fields import Fields, encode, payload
from ._link import Link, Path, log
from ._messages import Job
from ._session import Answer, Request
from .errors import Error, GiveUp, NotFound, Refused, Retry

_TIMEOUT = 10
_MAX_TEXT = 4096  # the daemon keeps no more of a reason or a detail


@dataclass(frozen=True)
class Handler:
    function: Callable[[Job], Any]
    is_async: bool
    concurrency: int
    lease_time: float
    subscribe: bytes


@dataclass(slots=True, eq=False)
class Attempt:
    job: Job
    lease: int
    cancelled: bool = False
    release: bool = False  # a failure is the worker's doing, and spends no attempt
    task: asyncio.Task[bytes] | None = None

    def ack(self, result: object) -> bytes:
        # Even None is sent, so that a caller can tell it from a result that is no longer kept.
        return b'{"op":"ack","lease":%d,"result":%b}\n' % (self.lease, payload(result))

    def nack(self, error: BaseException | None) -> bytes:
        if self.release or error is None:
            return encode("nack", {"lease": self.lease, "release": True})
        fields: Fields = {"lease": self.lease, "reason": type(error).__name__}
        if isinstance(error, Retry):
            fields.update(reason=str(error.reason)[:_MAX_TEXT], delay=error.delay)
        elif isinstance(error, GiveUp):
            fields.update(reason=str(error.reason)[:_MAX_TEXT], dead=True)
        elif not self.cancelled:
            log.error("%r failed in attempt %d", self.job, self.job.attempt, exc_info=error)
        fields["detail"] = "".join(traceback.format_exception(error))[-_MAX_TEXT:]
        try:
            return encode("nack", fields)
        except (TypeError, ValueError) as bad_delay:
            return self.nack(bad_delay)

    def cancel_task(self) -> None:
        if self.task:
            self.task.cancel()


class Member(Link):
    standing = True

    def __init__(self, path: Path | None, handler: Handler, tasks: Mailbox) -> None:
        super().__init__(path, _TIMEOUT)
        self.ended: asyncio.Future[Error | None] = self.loop.create_future()
        self._handler = handler
        self._held: dict[int, Attempt] = {}  # by lease, on this connection
        self._waiting: deque[Attempt] = deque()  # while handlers that lost their leases still run
        self._running: set[Attempt] = set()
        self._idle = asyncio.Event()
        self._leaving = False
        self._home = Mailbox(self.loop)
        self._to_tasks = tasks
        self._to_threads: SimpleQueue[Attempt | None] = SimpleQueue()
        self._threads = 0
        if not handler.is_async:
            self._add_thread()
        self._toucher = self.loop.call_later(handler.lease_time / 3, self._touch)

    def greeting(self) -> bytes:
        return self._handler.subscribe

    def on_event(self, event: Fields, raw: str | None) -> None:
        kind = event["event"]
        if kind == "message":
            attempt = self._held[event["lease"]] = Attempt(Job(event, raw), event["lease"])
            self._waiting.append(attempt)
            self._start_waiting()
        elif kind == "interrupt" and event["lease"] in self._held:
            self._cancel(self._held[event["lease"]])
        elif kind in ("quit", "ungrouped"):
            log.warning("a handler of %r has ended: %s", event["looper"], kind)
            self._lose_leases()
            self._end(None)

    def on_lost(self) -> None:
        log.warning("lost the connection to the daemon, with %d jobs running", len(self._held))
        self._lose_leases()
        if self._leaving:
            self.close()

    def on_refused(self, error: Error) -> None:
        if self.known:
            log.error("the worker stops, as it cannot join its group again: %s", error)
        self._end(error)

    def _end(self, error: Error | None) -> None:
        self.close()
        if not self.ended.done():
            self.ended.set_result(error)

    def _send(self, line: bytes, answer: Callable[[Answer], None]) -> None:
        self.submit(Request(line, answer, bound=True, patient=True))

    def _touch(self) -> None:
        self._toucher = self.loop.call_later(self._handler.lease_time / 3, self._touch)
        for attempt in self._held.values():
            self._send(encode("touch", {"lease": attempt.lease}), partial(self._touched, attempt))

    def _touched(self, attempt: Attempt, answer: Answer) -> None:
        if isinstance(answer, NotFound) and self._let_go(attempt):
            log.warning("%r has lost its lease", attempt.job)
            self._cancel(attempt)

    def _let_go(self, attempt: Attempt) -> bool:
        """Returns whether it still had its lease, whose number a new daemon may have reused."""
        return self._held.get(attempt.lease) is attempt and bool(self._held.pop(attempt.lease))

    def _lose_leases(self) -> None:
        while self._held:
            self._cancel(self._held.popitem()[1])

    def _cancel(self, attempt: Attempt) -> None:
        if not attempt.cancelled:
            attempt.cancelled = True
            attempt.job.cancelled.set()
            if self._handler.is_async:
                self._to_tasks.send(attempt.cancel_task)

    def _start_waiting(self) -> None:
        while self._waiting and (self._leaving or len(self._running) < self._handler.concurrency):
            attempt = self._waiting.popleft()
            if self._leaving or attempt.cancelled:
                self._report(attempt, attempt.nack(None))
                continue
            self._running.add(attempt)
            if self._handler.is_async:
                self._to_tasks.send(self._start_task, attempt)
                continue
            self._to_threads.put(attempt)
            if self._threads < len(self._running):
                try:
                    self._add_thread()
                except RuntimeError as error:
                    log.warning("%r must wait for a thread: %s", attempt.job, error)

    def _add_thread(self) -> None:
        threading.Thread(target=self._run_thread, name="mqd job", daemon=True).start()
        self._threads += 1

    def _run_thread(self) -> None:
        while attempt := self._to_threads.get():
            try:
                result = self._handler.function(attempt.job)
                self._exit_if_forked(None)
                line = attempt.ack(result)
            except BaseException as error:
                self._exit_if_forked(error)
                line = attempt.nack(error)
            self._home.send(self._finished, attempt, line)

    def _start_task(self, attempt: Attempt) -> None:
        attempt.task = asyncio.create_task(self._run_task(attempt))
        attempt.task.add_done_callback(partial(self._task_done, attempt))

    async def _run_task(self, attempt: Attempt) -> bytes:
        try:
            result = await self._handler.function(attempt.job)
            self._exit_if_forked(None)
            return attempt.ack(result)
        except BaseException as error:
            self._exit_if_forked(error)
            return attempt.nack(error)

    def _exit_if_forked(self, error: BaseException | None) -> None:
        """A child that a handler forked ends with the handler, as the jobs are its parent's."""
        if not self.inherited:
            return
        code = error.code if isinstance(error, SystemExit) else error
        with suppress(Exception):
            if error and not isinstance(code, int | None):
                traceback.print_exception(error)
            sys.stdout.flush()
            sys.stderr.flush()
        os._exit(code if isinstance(code, int) else int(code is not None))

    def _task_done(self, attempt: Attempt, task: asyncio.Task[bytes]) -> None:
        # Only a task that never began counts as cancelled.
        line = attempt.nack(None) if task.cancelled() else task.result()
        self._home.send(self._finished, attempt, line)

    def _finished(self, attempt: Attempt, line: bytes) -> None:
        self._running.remove(attempt)
        self._report(attempt, line)
        self._start_waiting()
        if not self._running:
            self._idle.set()

    def _report(self, attempt: Attempt, line: bytes) -> None:
        if self._let_go(attempt):
            self._send(line, partial(self._reported, attempt, line))

    def _reported(self, attempt: Attempt, line: bytes, answer: Answer) -> None:
        if not isinstance(answer, Refused):
            return
        log.warning("the outcome of %r was refused: %s", attempt.job, answer)
        if isinstance(answer, NotFound):
            return
        # The lease is still out, so end it with less: without the detail, or else as a failure.
        less = json.loads(line) if line.startswith(b'{"op":"nack"') else {}
        if less.pop("detail", None):
            line = payload(less) + b"\n"
            self._send(line, partial(self._reported, attempt, line))
        else:
            reason = type(answer).__name__
            self._send(encode("nack", {"lease": attempt.lease, "reason": reason}), _ignore)

    def stop(self, cancel: bool) -> None:
        """Starts no more jobs, as one that is cancelled may come back before leave() runs."""
        self._leaving = True
        for attempt in self._running if cancel else ():
            attempt.release = True
            self._cancel(attempt)

    async def leave(self) -> None:
        """Takes no more jobs, and closes when the daemon knows how the running ones ended."""
        self._leaving = True
        if self.welcome:
            self._send(encode("unsubscribe", {"sub": self.welcome["sub"]}), _ignore)
        else:
            self.close()
        self._start_waiting()
        while self._running:
            self._idle.clear()
            await self._idle.wait()
        self._toucher.cancel()
        for _ in range(self._threads):
            self._to_threads.put(None)
        await self.finish()


def _ignore(answer: Answer) -> None:
    pass
