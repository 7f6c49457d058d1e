"""What the daemon says of a message, in Python's types."""

import json
import threading
from datetime import datetime, timedelta
from typing import Any

from ._fields import EPOCH, Fields


class Posted:
    """An accepted post. If it `existed`, this describes the message that remains."""

    __slots__ = ("msg", "existed", "_when")

    def __init__(self, reply: Fields) -> None:
        self.msg: int = reply["msg"]
        self.existed: bool = reply.get("existed", False)
        self._when: int | None = reply["when"]

    @property
    def when(self) -> datetime | None:
        """When it is due; None for a will, or a schedule that waits for the clock to be set."""
        return None if self._when is None else EPOCH + timedelta(milliseconds=self._when)

    def __repr__(self) -> str:
        return f"Posted(msg={self.msg}, when={self.when}, existed={self.existed})"


class Message:
    """A delivered message. `raw` is its body's text, and `fields` has the rest of the event."""

    def __init__(self, fields: Fields, raw: str | None) -> None:
        self.fields = fields
        self.raw = raw
        self.msg: int = fields["msg"]
        self.to: str = fields["to"]
        self.uid: int = fields["uid"]
        self.key: str | None = fields.get("key")
        self.tag: str | None = fields.get("tag")
        self.what: int = fields.get("what", 0)
        self.missed: int = fields.get("missed", 0)
        self.retained: bool = fields.get("retained", False)

    @property
    def body(self) -> Any:
        """Decoded at first use, so that a body which Python refuses fails only its reader."""
        if "_body" not in vars(self):
            self._body = json.loads(self.raw or "null")
        return self._body

    @property
    def when(self) -> datetime:
        return EPOCH + timedelta(milliseconds=self.fields["when"])

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.msg} to {self.to!r}>"


class Job(Message):
    """A message that a handler holds on a lease."""

    @property
    def attempt(self) -> int:
        """Counts from 1."""
        return int(self.fields["attempt"])

    @property
    def cancelled(self) -> threading.Event:
        """Set at an interrupt, a lost lease or a forced stop."""
        # Few jobs need one, so it is made on demand, by whichever thread asks first.
        event: threading.Event = vars(self).setdefault("_cancelled", threading.Event())
        return event
